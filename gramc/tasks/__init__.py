"""What gramc does with a model."""

"""RNA family models: consensus structures, prototypes, parameters and Infernal's models."""

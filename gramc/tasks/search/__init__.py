"""Finding a model's members in long sequences."""

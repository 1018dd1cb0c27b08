"""Tasks, and the loaders that bind them to backends."""

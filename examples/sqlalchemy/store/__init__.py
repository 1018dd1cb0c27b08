"""A small shop that knows nothing of statecheck."""

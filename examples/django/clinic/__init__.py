"""A small Django project that knows nothing of statecheck."""

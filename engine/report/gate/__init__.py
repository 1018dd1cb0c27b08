"""A CI verdict on a run."""

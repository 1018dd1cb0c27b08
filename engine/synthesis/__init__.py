"""From a run's failures to a failure log, training data and new tasks."""

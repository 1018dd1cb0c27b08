"""Reading the results of other harnesses into a run."""

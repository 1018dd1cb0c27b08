"""Running trials: the runner, and the queue, budget and store around it."""

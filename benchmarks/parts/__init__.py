"""Each part is a function that yields figures, and raises Unsound if a run did not do its work."""

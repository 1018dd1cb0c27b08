"""Effects and an expectation in, findings out. Pure: no I/O."""

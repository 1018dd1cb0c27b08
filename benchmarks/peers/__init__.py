"""Scripts that run under another harness's own Python, and import nothing of this project."""

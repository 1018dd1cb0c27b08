"""Spreading a queue's jobs over workers: in this process, in children, or on Ray."""

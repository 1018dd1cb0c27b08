"""Admission, workers and resume."""

"""Conversations with models, real and simulated."""

"""Drafting a task from an incident: a conversation that went wrong, and the database as it was."""

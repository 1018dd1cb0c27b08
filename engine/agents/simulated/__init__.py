"""Seeded stand-ins for models: they follow a task's reference solution, and slip."""

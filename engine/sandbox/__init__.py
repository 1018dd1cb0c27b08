"""A trial's private world: tools, and the effects they have."""

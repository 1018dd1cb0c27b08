"""The kinds of check. Each implements `protocol.Check`, and `grade` applies them."""

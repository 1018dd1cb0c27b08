"""The kinds of agent. Each implements `protocol.Agent`, and `kinds` loads them."""

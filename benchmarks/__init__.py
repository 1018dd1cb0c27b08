"""Speed, memory and endurance, measured against a fake provider on loopback. See docs/performance.md."""

"""The report as a live page on loopback, with every trial behind it."""

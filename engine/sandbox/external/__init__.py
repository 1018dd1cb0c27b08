"""Backends whose trials each have a database with an address, so that other processes can write to it."""

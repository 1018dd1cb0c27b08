"""An httpx transport whose cost per request does not grow with the number in flight."""

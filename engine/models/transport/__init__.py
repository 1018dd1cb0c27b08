"""An httpx transport whose cost per request does not grow with the number in flight.

The work of httpx's own pool is quadratic in the number of connections.
"""

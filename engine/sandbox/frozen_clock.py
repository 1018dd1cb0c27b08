"""Python's own clock, frozen for the code of a tool call and for nothing else."""

import os
import time
from functools import cache

from engine.sandbox.running_call import follow_into_thread_pools, running_call


@cache
def install() -> None:
    """For the rest of the process. Monotonic clocks and those of C libraries, such as TLS, are not touched."""
    import time_machine

    real_time_ns = time_machine.escape_hatch.time.time_ns

    def time_ns() -> int:
        call = running_call()
        return round(call.now.timestamp() * 1e6) * 1000 if call else real_time_ns()

    follow_into_thread_pools()
    # Or a naive `datetime.now()`, and so a verdict, would depend on where the machine stands.
    os.environ.setdefault("TZ", "UTC")
    time.tzset()
    # time-machine patches the C functions, so it also reaches a `default=datetime.now` that was bound earlier.
    time_machine.travel(time.time()).start().time_ns = time_ns  # type: ignore[method-assign]

"""The CPU time of all the programs that a benchmark starts, however deep, and whether or not they have ended.

`getrusage` would miss crewhand's commands, since the process that starts them does not wait for them. So
this asks Linux for a counter that every child inherits, and that starts when the child runs a program.
"""

import ctypes
import os
import platform
import struct
from functools import cache

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
SOFTWARE = 1
TASK_CLOCK = 1
DISABLED = 1 << 0
INHERIT = 1 << 1
# It lets any user open the counter, and changes nothing for this clock.
EXCLUDE_KERNEL = 1 << 5
ENABLE_ON_EXEC = 1 << 12


def open_clock(flags: int) -> int:
    attributes = struct.pack("IIQ24xQ16x", SOFTWARE, 64, TASK_CLOCK, flags | DISABLED | EXCLUDE_KERNEL)
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    numbers = map(ctypes.c_long, (0, -1, -1, 0))
    descriptor: int = syscall(PERF_EVENT_OPEN[platform.machine()], attributes, *numbers)
    if descriptor < 0:
        why = os.strerror(ctypes.get_errno())
        raise SystemExit(f"CPU time cannot be counted: {why}. Run `sysctl kernel.perf_event_paranoid=2`.")
    return descriptor


@cache
def counter() -> int:
    # Linux may swap the counters of a parent and a child that has inherited all of them. That child's `exec`
    # would use up the original's ENABLE_ON_EXEC, and nothing would count from then on. One that is not
    # inherited prevents the swap.
    open_clock(0)
    return open_clock(INHERIT | ENABLE_ON_EXEC)


def seconds() -> float:
    """Of what this thread has started since the first call."""
    return int.from_bytes(os.read(counter(), 8), "little") / 1e9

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
# Off in this process, inherited, and on from `exec`. Leaving out the kernel is what lets any user open it,
# and changes nothing for this clock.
FLAGS = 1 << 0 | 1 << 1 | 1 << 12 | 1 << 5


@cache
def counter() -> int:
    attributes = struct.pack("IIQ24xQ16x", SOFTWARE, 64, TASK_CLOCK, FLAGS)
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    numbers = map(ctypes.c_long, (0, -1, -1, 0))
    descriptor: int = syscall(PERF_EVENT_OPEN[platform.machine()], attributes, *numbers)
    if descriptor < 0:
        why = os.strerror(ctypes.get_errno())
        raise SystemExit(f"CPU time cannot be counted: {why}. Run `sysctl kernel.perf_event_paranoid=2`.")
    return descriptor


def seconds() -> float:
    """Of what this thread has started since the first call."""
    return int.from_bytes(os.read(counter(), 8), "little") / 1e9

"""Notes which functions an x86-64 executable calls, in all its threads and forks.

Each function starts with a breakpoint, which is taken out when it is first hit. valgrind would be simpler,
but it hides Landlock, so the sandbox's functions would be missed.
"""

import ctypes
import json
import os
import re
import signal
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

BREAKPOINT = 0xCC

# From <sys/ptrace.h>, <sys/reg.h>, <sys/wait.h> and <elf.h>.
TRACEME = 0
PEEKUSER = 3
POKEUSER = 6
CONT = 7
SETOPTIONS = 0x4200
FOLLOW_FORKS_THREADS_AND_EXECS = 0x1E
EXITKILL = 1 << 20
RIP = 16 * 8
WALL = 0x40000000
AT_ENTRY = 9

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long] * 4
libc.ptrace.restype = ctypes.c_long


def tracing(exe: Path, called: Path) -> list[str]:
    """Sets the breakpoints in `exe`. Returns a command that runs it, and adds the names to `called`."""
    listing = subprocess.check_output(["readelf", "--wide", "--sections", "--symbols", exe], text=True)
    section, address, offset = re.findall(r"\[ *(\d+)\] \.text +PROGBITS +(\w+) (\w+)", listing)[0]
    shift = int(address, 16) - int(offset, 16)
    symbols = re.findall(rf"^ *\d+: (\w+) +\w+ FUNC +\w+ +\w+ +{section} (\S+)$", listing, re.MULTILINE)
    names = {int(start, 16): name for start, name in symbols}
    image = bytearray(exe.read_bytes())
    (entry,) = struct.unpack_from("Q", image, 24)
    functions = [(start - entry, name, image[start - shift]) for start, name in names.items()]
    exe.with_suffix(".json").write_text(json.dumps(functions))
    for start in names:
        image[start - shift] = BREAKPOINT
    exe.write_bytes(image)
    return [sys.executable, "-B", __file__, str(called), str(exe)]


def take_out_breakpoint(pid: int, functions: dict[int, tuple[str, int]]) -> str:
    """Lets a thread that has hit one go on as if it had not, and returns the function's name."""
    start = libc.ptrace(PEEKUSER, pid, RIP, 0) - 1
    entry = dict(struct.iter_unpack("QQ", Path(f"/proc/{pid}/auxv").read_bytes()))[AT_ENTRY]
    name, first_byte = functions[start - entry]
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), bytes([first_byte]), start)
    libc.ptrace(POKEUSER, pid, RIP, start)
    return name


def start_traced(command: list[str]) -> int:
    if pid := os.fork():
        os.waitpid(pid, 0)
        libc.ptrace(SETOPTIONS, pid, 0, FOLLOW_FORKS_THREADS_AND_EXECS | EXITKILL)
        libc.ptrace(CONT, pid, 0, 0)
        return pid
    if libc.ptrace(TRACEME, 0, 0, 0):
        sys.exit("ptrace is not allowed here. Build where it is, or use `cargo build --release`.")
    os.execv(command[0], command)


def main() -> None:
    called, *command = sys.argv[1:]
    listed = json.loads(Path(command[0]).with_suffix(".json").read_text())
    functions = {start: (name, first_byte) for start, name, first_byte in listed}
    top = start_traced(command)
    with open(called, "a") as names:
        while True:
            pid, status = os.waitpid(-1, WALL)
            if not os.WIFSTOPPED(status):
                if pid == top:
                    sys.exit(os.waitstatus_to_exitcode(status))
                continue
            stop = os.WSTOPSIG(status)
            is_fork_or_exec = status >> 16 != 0
            if stop == signal.SIGTRAP and not is_fork_or_exec:
                # A thread is gone at once when another ends their process.
                with suppress(OSError, KeyError):
                    print(take_out_breakpoint(pid, functions), file=names)
            libc.ptrace(CONT, pid, 0, 0 if stop in (signal.SIGTRAP, signal.SIGSTOP) else stop)


if __name__ == "__main__":
    main()

"""Plays the person: runs a command at a terminal, answers its questions, and opens its login address.

usage: person.py ANSWERS COMMAND...    ANSWERS has `|` between them; further questions get Enter
"""

import os
import pty
import re
import sys
import urllib.request


def attend(command: list[str], answers: list[str]) -> tuple[int, str]:
    """Returns the exit code and all that the terminal showed."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(command[0], command)
    shown, unread = "", ""
    while True:
        try:
            chunk = os.read(terminal, 65536).decode(errors="replace")
        except OSError:
            break
        if not chunk:
            break
        shown, unread = shown + chunk, unread + chunk
        if address := re.search(r"(http://\S+code_challenge\S+)\s", unread):
            unread = ""
            try:
                urllib.request.urlopen(address[1], timeout=60).close()
            except OSError as error:
                shown += f"the browser got: {error}\n"
        elif unread.endswith(("reason: ", "\n> ")):
            unread = ""
            os.write(terminal, (answers.pop(0) if answers else "").encode() + b"\n")
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), shown


if __name__ == "__main__":
    code, text = attend(sys.argv[2:], sys.argv[1].split("|"))
    print(text)
    sys.exit(code)

"""Counts the kernels of this process, and of the workers that compile for it.

Workers add a line for each kernel to a file that has no name, so that none is left however a process ends.
They reach it through /proc.
"""

import contextlib
import os
import tempfile
from collections import Counter
from typing import Literal

Outcome = Literal["compiled", "fell_back"]

# The inode of the file, and its path in /proc.
VARIABLE = "HEDDLE_TRITON_TALLY"

_own: Counter[str] = Counter()
# Its descriptor, in the process that started the count.
_file: int | None = None


def _forget() -> None:
    global _file
    _file = None
    _own.clear()


os.register_at_fork(after_in_child=_forget)


def start() -> None:
    global _file
    if _file is None:
        _file, name = tempfile.mkstemp()
        os.unlink(name)
        os.environ[VARIABLE] = f"{os.fstat(_file).st_ino} /proc/{os.getpid()}/fd/{_file}"


def count(outcome: Outcome) -> None:
    _own[outcome] += 1
    inode, _, path = os.environ.get(VARIABLE, "").partition(" ")
    if path and _file is None:
        # The owner may have ended, and another process may have its number.
        with contextlib.suppress(OSError):
            found = os.stat(path)
            if (str(found.st_ino), found.st_nlink) == (inode, 0):
                with open(path, "a") as out:
                    print(outcome, file=out)


def statistics() -> dict[str, int]:
    """How many kernels Heddle has `compiled` for this process, and how many `fell_back` to Triton's back end.

    Those of its worker processes count too. One that came from a cache does not.
    """
    lines = os.pread(_file, os.fstat(_file).st_size, 0) if _file is not None else b""
    counts = _own + Counter(lines.decode().split())
    return {outcome: counts[outcome] for outcome in ("compiled", "fell_back")}

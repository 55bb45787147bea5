"""Counts the kernels of this process, and of the workers that compile for it."""

import atexit
import contextlib
import os
import tempfile
from collections import Counter
from pathlib import Path
from typing import Literal

Outcome = Literal["compiled", "fell_back"]

# The process that started the count, and the file to which its workers add a line for each kernel.
VARIABLE = "HEDDLE_TRITON_TALLY"

_own: Counter[str] = Counter()
os.register_at_fork(after_in_child=_own.clear)


def _shared() -> tuple[bool, Path | None]:
    owner, _, file = os.environ.get(VARIABLE, "").partition(" ")
    return owner == str(os.getpid()), Path(file) if file else None


def start() -> None:
    if not _shared()[0]:
        descriptor, file = tempfile.mkstemp(prefix="heddle-tally-")
        os.close(descriptor)
        os.environ[VARIABLE] = f"{os.getpid()} {file}"
        atexit.register(_finish)


def _finish() -> None:
    """A forked worker comes here too."""
    is_owner, file = _shared()
    if is_owner and file:
        file.unlink(missing_ok=True)


def count(outcome: Outcome) -> None:
    _own[outcome] += 1
    is_owner, file = _shared()
    if file and not is_owner:
        # The owner may have ended.
        with (
            contextlib.suppress(FileNotFoundError),
            open(os.open(file, os.O_WRONLY | os.O_APPEND), "w") as out,
        ):
            print(outcome, file=out)


def statistics() -> dict[str, int]:
    """How many kernels Heddle has `compiled` for this process, and how many `fell_back` to Triton's back end.

    Those of its worker processes count too. One that came from a cache does not.
    """
    is_owner, file = _shared()
    counts = _own + Counter(file.read_text().split() if is_owner and file and file.exists() else [])
    return {outcome: counts[outcome] for outcome in ("compiled", "fell_back")}

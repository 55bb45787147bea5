"""Runs a piece of work in a process of its own.

A kernel that faults spoils its CUDA context, and one that hangs holds the GPU until its process ends.
"""

import multiprocessing
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from .driver import GpuError

T = TypeVar("T")


def send_outcome(work: Callable[[], object], pipe: Connection) -> None:
    try:
        pipe.send(work())
    except GpuError as error:
        pipe.send(error)


def isolated(work: Callable[[], T], seconds: float) -> T:
    """The caller must not have started CUDA itself, because CUDA does not survive a fork."""
    if seconds <= 0:
        raise GpuError("not run: the time limit was reached")
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=send_outcome, args=(work, sender))
    process.start()
    sender.close()
    try:
        if not receiver.poll(seconds):
            raise GpuError(f"stopped after {seconds:.0f} s")
        outcome: T | GpuError = receiver.recv()
        process.join(5)
    except EOFError:
        process.join(5)
        raise GpuError(f"the process ended with status {process.exitcode}") from None
    finally:
        receiver.close()
        process.kill()
        process.join(5)
    if isinstance(outcome, GpuError):
        raise outcome
    return outcome

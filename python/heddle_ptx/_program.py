"""Finds and runs the `heddle` command."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path


class HeddleError(RuntimeError):
    """The command is missing or has failed."""


def find(named: str | os.PathLike[str] | None = None) -> Path:
    """The one that is named, or else `$HEDDLE`, or else the wheel's own, or else that on `PATH`."""
    wanted = os.fspath(named or os.environ.get("HEDDLE") or _of_wheel() or "heddle")
    found = shutil.which(wanted)
    if found is None:
        raise HeddleError(f"cannot find {wanted}; put heddle on PATH, or name it in $HEDDLE")
    return Path(found).absolute()


def _of_wheel() -> str | None:
    files = (file for wheel in metadata.distributions(name="heddle-ptx") for file in wheel.files or [])
    # After `pip install --target` the record names a place where it is not.
    places = (str(file.locate()) for file in files if file.name == "heddle")
    return next(filter(os.path.isfile, places), None)


def call(
    program: Path, arguments: Sequence[str], text: str, **environment: str
) -> subprocess.CompletedProcess[str]:
    try:
        done = subprocess.run(
            [program, *arguments],
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **environment},
            check=False,
        )
    except OSError as error:
        raise HeddleError(f"cannot run {program}: {error}") from None
    if done.returncode:
        raise HeddleError(done.stderr.strip() or f"heddle ended with status {done.returncode}")
    return done

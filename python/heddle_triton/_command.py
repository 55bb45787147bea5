"""The `heddle` command, with one set of options."""

import hashlib
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from heddle_ptx import HeddleError, _program

OptionValue = str | int | bool | os.PathLike[str]

EMPTY_KERNEL = "define ptx_kernel void @k() { ret void }"


class Command:
    """Checks the command and its options at once, so that a mistake shows where it was made."""

    def __init__(
        self,
        program: str | os.PathLike[str] | None,
        options: Mapping[str, OptionValue],
        tune: bool,
        tools: Path,
    ) -> None:
        self.program = _program.find(program)
        # Triton brings an nvdisasm, which knows fewer GPUs than one on PATH may.
        self._path = os.pathsep.join([os.environ.get("PATH", ""), str(tools)])

        settings = {name: _spell(value) for name, value in sorted(options.items())}
        named = [name for name in ("tuning", "launch") if settings.get(name, "none") != "none"]
        files = {name: Path(settings[name]).absolute() for name in named}
        settings.update((name, str(file)) for name, file in files.items())
        self.settings = settings
        self._flags = [f"--set={name}={value}" for name, value in settings.items()] + ["--tune"] * tune
        self._run(["compile", "-", *self._flags], EMPTY_KERNEL)
        self._accepted: dict[tuple[str, ...], bool] = {}

        # Two builds of one version can differ, and so can two files of one name.
        digests = [hashlib.sha256(file.read_bytes()).hexdigest() for file in [self.program, *files.values()]]
        self.identity = " ".join([self._run(["--version"], "").strip(), *self._flags, *digests])

    def compile(self, ir: str, flags: Sequence[str], ptxas: str) -> str:
        return self._run(["compile", "-", *flags, *self._flags], ir, HEDDLE_PTXAS=ptxas)

    def accepts(self, *flags: str) -> bool:
        """Whether an empty kernel compiles with just these flags."""
        if flags not in self._accepted:
            try:
                self._accepted[flags] = bool(self._run(["compile", "-", *flags], EMPTY_KERNEL))
            except HeddleError:
                self._accepted[flags] = False
        return self._accepted[flags]

    def _run(self, arguments: Sequence[str], text: str, **environment: str) -> str:
        done = _program.call(self.program, arguments, text, PATH=self._path, **environment)
        if done.stderr:
            level = logging.WARNING if "warning:" in done.stderr else logging.INFO
            logging.getLogger("heddle_triton").log(level, "%s", done.stderr.rstrip())
        return done.stdout


def _spell(value: OptionValue) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)

"""Enables Heddle once Triton is imported. `heddle_triton.pth` imports this if HEDDLE_TRITON is set."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from ._hook import enable_as_inherited


class _Watcher:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "triton":
            return None
        # A program may look for Triton long before it imports it, so this stays until then.
        sys.meta_path.remove(self)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(0, self)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_enable(module: ModuleType) -> None:
                execute(module)
                sys.meta_path.remove(self)
                enable_as_inherited()

            spec.loader.exec_module = execute_and_enable  # type: ignore[method-assign]
        return spec


sys.meta_path.insert(0, _Watcher())

"""Keeps the caches and the workers of `torch.compile` in step with the hook. It never imports PyTorch."""

import os
import re
import sys

TAG_VARIABLE = "TORCH_COMPILE_CACHE_KEY_TAG"


def set_key(key: str | None) -> None:
    """Whole graphs are cached with their cubins, under a key that knows nothing of Triton's back end."""

    def retag(tag: str) -> str:
        return re.sub(r"\+heddle-\w+", "", tag) + (f"+heddle-{key}" if key else "")

    os.environ[TAG_VARIABLE] = retag(os.environ.get(TAG_VARIABLE, ""))
    if not os.environ[TAG_VARIABLE]:
        del os.environ[TAG_VARIABLE]
    if config := sys.modules.get("torch.compiler.config"):
        config.cache_key_tag = retag(config.cache_key_tag)  # type: ignore[attr-defined]
    if remembered := getattr(sys.modules.get("torch.utils._triton"), "triton_hash_with_backend", None):
        remembered.cache_clear()


def retire_workers() -> None:
    """They have the environment of an earlier time. Inductor starts new ones when it needs them."""
    if shut_down := getattr(
        sys.modules.get("torch._inductor.async_compile"), "shutdown_compile_workers", None
    ):
        shut_down()

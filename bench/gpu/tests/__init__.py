"""Tests of the GPU benchmark that need no GPU. `scripts/gpu-bundle --test` runs them."""

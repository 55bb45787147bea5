"""The GPU benchmark: `build` makes a bundle without a GPU, and `runner` travels in it."""

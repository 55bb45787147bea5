"""Runs a bundle on a GPU. It needs only the CUDA driver and NumPy."""

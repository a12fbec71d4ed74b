"""Errors, input checks, progress, threads, compiled kernels and vector operations."""

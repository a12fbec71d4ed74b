"""Errors, input checks, progress, threads, the kernel decorator and vector operations."""

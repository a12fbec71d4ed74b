"""Slow, obvious references that every fast path is held to. They import nothing of Covey."""

"""Vector operations, the kernel decorator, the thread pool, distances and neighbours."""

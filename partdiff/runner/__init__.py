"""Worker processes, their limits, and the cache."""

"""Worker processes, their limits, the cache, and the experiments that test fixes."""

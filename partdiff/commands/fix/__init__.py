"""`partdiff fix`: choose a fix, write it, and check what was written. `run` is the entry."""

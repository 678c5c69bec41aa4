"""Generated single-operator models, each imported by partdiff and compared with its runtime."""

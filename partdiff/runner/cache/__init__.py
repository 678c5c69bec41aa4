"""Results and imported models, kept on disk between runs."""

from partdiff.runner.cache.store import clear, folder, usage

__all__ = ["clear", "folder", "usage"]

"""The speed targets and their baseline. See docs/reference/performance.md."""

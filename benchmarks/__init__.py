"""The speed targets and their baseline. See docs/performance.md."""

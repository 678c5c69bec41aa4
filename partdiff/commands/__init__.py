"""The commands that do more than diagnose: `fix`, `verify` and `reduce`."""

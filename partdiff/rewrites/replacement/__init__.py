"""Replacements as data: `OLD -> NEW if CONDITION`. See docs/reference/rewrites.md."""

"""Replacements as data: `OLD -> NEW if CONDITION`. See docs/rewrites.md."""

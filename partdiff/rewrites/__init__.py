"""What a rewrite is, and the language of replacements. Each engine lists its own."""

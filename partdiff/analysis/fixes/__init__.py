"""What to try against a finding, what settings that means, and what a later run made of it."""

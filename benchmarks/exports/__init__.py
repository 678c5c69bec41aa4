"""Small models as today's exporters write them, and what partdiff makes of each."""

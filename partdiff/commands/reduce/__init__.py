"""`partdiff reduce`: shrink a model for a bug report. `reduction` is the entry."""

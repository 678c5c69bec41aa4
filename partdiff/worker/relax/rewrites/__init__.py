"""Rewrites that keep a model's numbers. Each file is printed for users to paste as it stands."""

from partdiff.worker.steps import Rewrite

REWRITES = (Rewrite("bind-params", "bind the weights as constants"),)

"""Functions that `partdiff fix --script` prints into a script. None is called from here."""

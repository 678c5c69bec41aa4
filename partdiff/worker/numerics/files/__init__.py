"""Holds imports and written files to the users' untouched files, in their own runtimes."""

"""Writes a build script with the model that it loads, and runs it without partdiff."""

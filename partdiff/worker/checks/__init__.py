"""Finds out why a backend refused an operator, on any engine."""

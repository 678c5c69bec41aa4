"""Puts counts, operators and fragments into words."""

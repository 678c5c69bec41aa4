"""Frozen graphs and SavedModels."""

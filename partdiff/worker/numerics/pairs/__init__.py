"""Tests one pair of fragments: chooses its inputs, and judges each element of its results."""

"""Follows two of TVM's imports from one pair of equal tensors to the next."""

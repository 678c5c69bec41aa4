"""Runs ONNX Runtime with a provider, and reads its own record of where each node went."""

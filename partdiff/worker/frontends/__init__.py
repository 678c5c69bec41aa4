"""Reads model files for TVM's importers, and works around their faults."""

"""Recognises files, and reads dumps and rules files, all without TVM."""

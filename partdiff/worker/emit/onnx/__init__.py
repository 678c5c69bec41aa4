"""Writes and checks repaired ONNX files. It runs in partdiff's own Python, and loads no TVM.

`engine.py` answers the parent's two requests. `preparing.py` slims a file and applies the
workarounds for TVM's importer. `repairing.py` has `edit.py` write a fix's steps into that file, and
`check.py` judge the result against the original.
"""

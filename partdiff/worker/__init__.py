"""The only code that imports TVM, ONNX or TensorFlow. It runs in child processes, on Python 3.8+.

The parent may import `protocol` and `catalog`, which load none of those.
"""

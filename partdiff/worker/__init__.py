"""The only code that imports TVM, ONNX or TensorFlow. It runs in workers, on Python 3.8+."""

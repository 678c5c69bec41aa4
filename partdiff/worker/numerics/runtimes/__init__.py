"""A model's file in its own runtime: onnxruntime, TensorFlow or the TFLite interpreter.

This is the evidence that partdiff did not make itself. The runtime lives in a child process
without TVM, reads the file anew, and is given its operators as they are written there.
"""

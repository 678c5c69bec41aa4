"""ONNX Runtime's execution providers: what the parent knows of them."""

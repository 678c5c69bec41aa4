"""Rewrites an ONNX model so that TVM's own importer reads it correctly.

A *workaround* is a function of one node, declared with `@workaround` from `site.py`. It leaves the
node alone unless stock TVM refuses or misreads it. Each family of operators has a module of them,
and `rewriting.py` offers each node to them.

That is done on onnx-ir, so in partdiff's own Python. `structure.py`, `converters.py` and
`for_import.py` are the parts that also run in the Python that holds TVM.
"""

REVIEWED_OPSET = 29

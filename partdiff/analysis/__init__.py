"""Pure functions from snapshots to a report. Nothing here runs TVM.

`conclude.py` is the way in. It has `align/` pair the operators of two graphs, `compare/` find where
they are placed differently, and `explain.py` offer each such place to the `causes/`.
"""

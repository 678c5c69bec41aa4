"""What each engine declares: its backends, rewrites and generated code. No TVM is loaded."""

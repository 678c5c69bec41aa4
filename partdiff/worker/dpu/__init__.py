"""A model of how PyXIR chooses operators for a Vitis AI DPU. It reads a Graph and needs no TVM."""

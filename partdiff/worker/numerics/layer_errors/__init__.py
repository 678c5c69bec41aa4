"""Which layer loses the accuracy of a quantised or float16 file.

Both files run in their own runtimes, a layer at a time, and TVM plays no part. The *precise* file
is the float one, and the *reduced* file is the quantised or float16 one.

`network` groups each file's nodes into layers, `matching` finds the tensors that correspond, and
`measuring` runs the samples through the pairs of layers between those tensors.
"""

from partdiff.catalog.step import replacing

LEAKY = "maximum(x, multiply(x, A))", "nn.leaky_relu(x, alpha=A)"
REWRITE = replacing("relay", named=[LEAKY])

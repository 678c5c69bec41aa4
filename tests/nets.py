"""Small Relay networks with seeded weights, for tests that need one exact construct."""

import numpy as np
import tvm
from tvm import relay


class Net:
    def __init__(self, layout="NCHW", *, seed=0, batch=1, bound=True):
        self.layout = layout
        self.axis = layout.index("C")
        self.params = {}
        self._bound = bound
        self._random = np.random.default_rng(seed)
        shape = (batch, 4, 8, 8) if layout == "NCHW" else (batch, 8, 8, 4)
        self.x = relay.var("x", shape=shape)

    def weight(self, values):
        values = values.astype("float32")
        if self._bound:
            return relay.const(values)
        name = f"w{len(self.params)}"
        self.params[name] = values
        return relay.var(name, shape=values.shape)

    def conv(self, x, size=3, **attrs):
        kernel = self._random.normal(0, 0.2, (4, 4, size, size))
        if self.layout == "NHWC":
            kernel = kernel.transpose(2, 3, 1, 0)
        attrs = {"padding": (size // 2,) * 2, **attrs}
        return relay.nn.conv2d(
            x,
            self.weight(kernel),
            channels=4,
            kernel_size=(size, size),
            data_layout=self.layout,
            kernel_layout="OIHW" if self.layout == "NCHW" else "HWIO",
            **attrs,
        )

    def bias_add(self, x):
        return relay.nn.bias_add(x, self.weight(np.linspace(-1, 1, 4)), self.axis)

    def add(self, x):
        shape = (4, 1, 1) if self.layout == "NCHW" else (4,)
        return relay.add(x, self.weight(np.linspace(-1, 1, 4).reshape(shape)))

    def batch_norm(self, x):
        numbers = (self.weight(np.linspace(0.5, 1.5, 4) + shift) for shift in range(4))
        return relay.nn.batch_norm(x, *numbers, axis=self.axis)[0]

    def pad(self, x, widths=(1, 1)):
        return relay.nn.pad(x, [widths if axis in "HW" else (0, 0) for axis in self.layout])

    def model(self, output):
        function = relay.Function(relay.analysis.free_vars(output), output)
        return tvm.IRModule.from_expr(function), self.params


def build(body, layout="NCHW", **settings):
    net = Net(layout, **settings)
    return net.model(body(net, net.x))


def two_convs(net, x):
    return net.conv(relay.nn.relu(net.conv(x)))


def codes(report, role=None):
    return [finding.code for finding in report.findings if role in (None, finding.role)]


def only(report, code):
    (finding,) = [finding for finding in report.findings if finding.code == code]
    return finding


def confirmed(report):
    return [fix for fix in report.fixes if fix.status == "confirmed"]

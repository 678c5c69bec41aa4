"""A plugin whose task runs each node of a model twice: in numpy and through TVM's compiler."""

from dataclasses import dataclass

from partdiff.protocol.requests import Task


@dataclass
class AgainstTvm(Task[dict[str, float]]):
    """Each numpy kernel's worst error: relative for floats, and in steps for integers."""

    def run(self, model):
        import numpy as np

        from partdiff.snapshot.fragments import Port
        from partdiff.worker.numerics import numpy_kernels

        program, random, errors = model.program(), np.random.default_rng(0), {}
        values = {
            Port(n.id): random.normal(0, 3, n.type.shape).astype(n.type.dtype)
            for n in program.inputs
        }
        for node in program.graph.nodes:
            if node.inputs or node.id in program.static:
                operands = program.operands(node, values)
                results = program.evaluate(node, operands)
                values.update((Port(node.id, at), each) for at, each in enumerate(results))
                name = numpy_kernels.name_of(node)
                for ours, theirs in zip(numpy_kernels.run(node, operands) or (), results):  # noqa: B905
                    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), name
                    scale = np.abs(theirs).max() + 1e-9 if ours.dtype.kind == "f" else 1
                    error = np.abs(ours.astype(float) - theirs).max() / scale
                    errors[name] = max(errors.get(name, 0.0), float(error), key=np.nan_to_num)
        return errors

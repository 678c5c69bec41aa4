"""Relax's backends. Each imports TVM only when it runs, so the parent can list them."""

from __future__ import annotations

from partdiff import catalog
from partdiff.catalog.backend import Backend
from partdiff.worker import user_code
from partdiff.worker.relax.backends import clml, prefix, stock

BACKENDS = (*stock.BACKENDS, clml.BACKEND, prefix.BACKEND)


def backend_for(name: str) -> Backend:
    if catalog.is_function(name):
        return Backend(
            name, "", lambda run: user_code.call(name, run.module, run.params, run.options)
        )
    return catalog.find_backend("relax", name)

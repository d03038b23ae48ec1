"""Shortens the imports with which a command begins."""

import gc
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_imports() -> Iterator[None]:
    """Surrounds the import of the libraries. No collection will walk what they have made."""
    _defer_f2py()
    yield
    gc.freeze()


def _defer_f2py() -> None:
    """SciPy fetches every name in NumPy. Its Fortran wrapper, the slowest, now loads on use."""
    import numpy

    if "numpy.f2py" in sys.modules:
        return
    spec = importlib.util.find_spec("numpy.f2py")
    if spec and spec.loader:
        spec.loader = importlib.util.LazyLoader(spec.loader)
        numpy.f2py = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(numpy.f2py)

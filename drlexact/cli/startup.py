"""Settings for a process that is the command and nothing else. A library must not make them.

Starting and ending would otherwise take longer than solving a model of 50,000 states.
"""

import gc
import os
import sys

import lazy_loader

# SciPy touches each of NumPy's subpackages as it starts. These are slow to load, and seldom used.
_SELDOM_USED = ("f2py", "ma", "polynomial", "testing")


def tune_process() -> None:
    """Call this before NumPy is imported."""
    # Collect garbage rarely: a model can be millions of objects, with few reference cycles.
    gc.set_threshold(100_000, 50, 100)
    # The matrices are sparse, so more threads would only spin. Unlike `os.environ`, `putenv` keeps
    # the setting from a program under test, which is started with `os.environ`.
    if not {"OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"} & os.environ.keys():
        os.putenv("OPENBLAS_NUM_THREADS", "1")
    import numpy

    for name in _SELDOM_USED:
        if (module := f"numpy.{name}") not in sys.modules:
            setattr(numpy, name, lazy_loader.load(module, suppress_warning=True))

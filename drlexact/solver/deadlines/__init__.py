"""Runs that end at a deadline: backward induction on the model itself, never an unrolled one."""

import lazy_loader

# The stub lists what other packages use. It loads only once a question has a deadline.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Readers and writers, a module or a folder for each format; `registry` lists them."""

import lazy_loader

# A reader loads when its format is first met.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

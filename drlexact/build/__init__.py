"""From what users hold in Python, and from the tables that readers fill, to a model."""

import lazy_loader

# These load only for the models that need them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""From what users hold in Python, and from the tables that readers fill, to a model."""

import lazy_loader

# The stub lists what loads on first use. That includes the few calls through which the constructors
# in `model` have their arguments read, so that importing `model` imports nothing from here.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

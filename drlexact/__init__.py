"""Exact analysis of finite MDPs, after Kosoy's *Delegative Reinforcement Learning*.

Open a model with `load`, or build one with `MDP` or `explore`. Then ask `analyze`, `traps`,
`check_sanity` or `risk`. Each call's `help()` has its definition and an example.

>>> import drlexact as dx
>>> dx.analyze(dx.load("example:frozen_lake")).initial_gain
Fraction(14, 17)
"""

import lazy_loader

__version__ = "0.3.0"

# The public names are listed in __init__.pyi and load on first use, so small jobs start at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

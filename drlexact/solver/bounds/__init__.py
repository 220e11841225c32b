"""What holds in every possible model of an uncertain one. `solver/verdicts` is the way in.

All values are in the solver's sign. A `side` is −1 for the least value, and 1 for the greatest.
"""

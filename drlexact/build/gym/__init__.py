"""Gymnasium's environments: those with a transition table, and simulators."""

from drlexact.build.gym.tabular import from_gymnasium, make, read

__all__ = ["from_gymnasium", "make", "read"]

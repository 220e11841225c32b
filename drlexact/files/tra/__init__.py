"""PRISM's explicit files: a .tra, with the .sta, .lab, .srew and .trew files beside it."""

from drlexact.files.tra.reading import read_model
from drlexact.files.tra.writing import is_own, model_files

__all__ = ["is_own", "model_files", "read_model"]

"""PRISM's explicit files: a .tra, with the .sta, .lab, .srew and .trew files beside it."""

from drlexact.files.tra.reading import has_header, read_model
from drlexact.files.tra.writing import is_own, model_files

__all__ = ["has_header", "is_own", "model_files", "read_model"]

"""Storm's DRN format, for MDPs and Markov chains."""

from drlexact.files.drn.reading import read_model
from drlexact.files.drn.writing import model_files

__all__ = ["model_files", "read_model"]

"""UMB, the binary format in which PRISM and Storm exchange models."""

from drlexact.files.umb.reading import read_umb

__all__ = ["read_umb"]

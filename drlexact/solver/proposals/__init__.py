"""Policies proposed in machine floats. A wrong proposal costs time, and nothing else."""

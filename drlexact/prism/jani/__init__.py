"""The JANI format, read as a program of guarded commands."""

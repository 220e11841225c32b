"""Transition tables and advisor tables: CSV and TSV files, and data frames."""

from drlexact.files.csv.header import are_log_titles
from drlexact.files.csv.reading import has_log, kind_of, read_advisor, read_model, source_of
from drlexact.files.csv.writing import advisor_lines, model_files, timetable_lines

__all__ = [
    "advisor_lines",
    "are_log_titles",
    "has_log",
    "kind_of",
    "model_files",
    "read_advisor",
    "read_model",
    "source_of",
    "timetable_lines",
]

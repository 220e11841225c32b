"""The PRISM language, whose models are modules of guarded commands."""

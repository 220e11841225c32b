"""Runs that end at a deadline: backward induction on the model itself, never an unrolled one."""

"""Chance in a simulator: draws from `np_random` are followed, and other sources are noticed."""

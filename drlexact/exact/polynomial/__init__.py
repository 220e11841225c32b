"""Polynomials, rational functions and their real roots."""

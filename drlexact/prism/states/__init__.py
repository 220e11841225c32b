"""States as the values of variables, and the exact value of an expression in many of them."""

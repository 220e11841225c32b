"""Finding the reachable states of a program, and the steps between them."""

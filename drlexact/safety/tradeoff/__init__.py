"""The front between a value and one cost, and the best policy under a limit on the cost."""

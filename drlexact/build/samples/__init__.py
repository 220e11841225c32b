"""Models that are estimated from records of transitions, with intervals at a stated confidence."""

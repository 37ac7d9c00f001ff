"""Ways to look at a model and at its conversion. None of them loads unless it is asked for."""

"""Functions, branches, loops and the lists that pass through them."""

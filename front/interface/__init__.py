"""A model's inputs and outputs: signatures, cuts, and what the user says of them."""

"""Ops of numerical libraries: solvers, seeded random numbers and beam search."""

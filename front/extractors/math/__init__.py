"""Extractors of arithmetic, reductions and linear algebra."""

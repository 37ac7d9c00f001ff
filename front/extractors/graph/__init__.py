"""Extractors of inputs, constants, variables and control flow."""

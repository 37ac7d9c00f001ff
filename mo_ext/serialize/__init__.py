"""Writes a converted graph as an `.xml` and a `.bin`."""

"""Embedding bags as OpenVINO computes them, from merged tables."""

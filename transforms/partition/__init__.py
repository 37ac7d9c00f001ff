"""Turns the neutral graph into a plan: instructions for kernels and numpy, and OpenVINO's parts."""

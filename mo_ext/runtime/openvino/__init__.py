"""Runs layers on OpenVINO: a whole IR, or a dense part of a plan."""

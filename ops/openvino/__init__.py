"""Layers and lowerings that only OpenVINO needs."""

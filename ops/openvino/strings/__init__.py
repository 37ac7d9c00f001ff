"""Strings as OpenVINO computes on them: spans of a pool of bytes."""

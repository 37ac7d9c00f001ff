"""Lends extractors and lowerings to OpenVINO's own converter. Importing it imports OpenVINO."""

from .extensions import openvino_extensions

__all__ = ["openvino_extensions"]

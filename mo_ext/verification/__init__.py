"""Checks an IR against the original model, as TensorFlow runs it."""

from .verifier import Verification, verify_ir

__all__ = ["Verification", "verify_ir"]

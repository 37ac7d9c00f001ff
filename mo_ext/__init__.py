"""Converts TensorFlow models to OpenVINO IR."""

import os

_here = os.path.dirname(__file__)
if not os.path.isdir(os.path.join(_here, "ops")):
    # In a checkout, `front`, `ops` and `transforms` lie beside this package.
    __path__.append(os.path.dirname(_here))

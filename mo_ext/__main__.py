"""`python -m mo_ext` is `mo-convert`."""

import os
import sys

# With -m, Python imports from the current folder first, and that may be a model's.
sys.path[:] = [path for path in sys.path if path != os.getcwd()]

from .cli.main import main  # noqa: E402

main()

"""`python -m mo_ext` is `mo-convert`."""

from .cli import main

main()

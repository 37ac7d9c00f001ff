"""Installs the three source folders inside `mo_ext`. The metadata is in pyproject.toml."""

from setuptools import find_packages, setup

FOLDERS = ("front", "ops", "transforms")
found = find_packages(include=[f"{folder}*" for folder in ("mo_ext", *FOLDERS)])

setup(
    packages=[name if name.startswith("mo_ext") else f"mo_ext.{name}" for name in found],
    package_dir={f"mo_ext.{folder}": folder for folder in FOLDERS},
    package_data={
        "mo_ext": ["py.typed"],
        "mo_ext.ops.strings": ["*.json"],
        "mo_ext.ops.text": ["*.json"],
    },
    exclude_package_data={"mo_ext": ["*.pyi"]},
)

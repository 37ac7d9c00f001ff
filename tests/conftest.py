import os

import pytest

os.environ["CI"] = "true"  # OpenVINO sends usage statistics otherwise
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# TensorFlow picks its kernels by CPU, and only those of oneDNN run every case that is tested.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

pytest_plugins = ["fired_rules"]


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

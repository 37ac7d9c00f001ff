import os

os.environ["CI"] = "true"  # OpenVINO sends usage statistics otherwise
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

"""How OpenVINO computes the sparse and ragged ops."""

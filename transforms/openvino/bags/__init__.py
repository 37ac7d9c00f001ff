"""Merges sibling columns, since each layer costs OpenVINO a microsecond."""

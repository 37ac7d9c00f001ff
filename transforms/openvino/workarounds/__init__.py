"""Avoids what OpenVINO computes wrongly or crashes on."""

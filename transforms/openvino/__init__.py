"""Everything that is done for OpenVINO's sake, after the neutral graph."""

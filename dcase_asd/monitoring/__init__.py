"""Whether sound can be judged, and from a recording's windows to its events."""

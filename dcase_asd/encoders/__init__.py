"""Pre-trained audio encoders behind one interface. Only `sources.py` can be imported without torch."""

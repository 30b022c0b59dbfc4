"""Pre-trained audio encoders behind one interface, and loading their checkpoints."""

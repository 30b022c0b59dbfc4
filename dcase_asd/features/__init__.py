"""From a waveform to a matrix."""

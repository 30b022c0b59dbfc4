"""Records of earlier formats are changed as they are read. No other code knows those formats."""

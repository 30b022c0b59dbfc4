"""Networks and their losses. No input or output."""

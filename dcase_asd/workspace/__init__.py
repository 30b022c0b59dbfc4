"""What the commands keep on disk, and whether it is still up to date."""

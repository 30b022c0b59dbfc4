"""From a recipe to a table of scores, and from that table to decisions. It keeps no files."""

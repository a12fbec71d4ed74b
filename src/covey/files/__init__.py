"""Reading files and frames as tables, and writing them back with labels."""

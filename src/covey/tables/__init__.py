"""Reading tables, choosing and preparing their columns, and writing them back with labels."""

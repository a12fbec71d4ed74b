"""Choosing the rows and columns of a table, and turning them into a matrix."""

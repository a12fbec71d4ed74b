"""Measures of a clustering, and of whether there is one to find."""

"""Trains scikit-learn's SVC on only the rows that can be support vectors."""

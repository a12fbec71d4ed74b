"""Choosing a method, the verdict, profiles and the saved model."""

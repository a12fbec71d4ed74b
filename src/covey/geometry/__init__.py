"""Metrics, distance tiles, neighbours and the spanning tree."""

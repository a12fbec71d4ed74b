"""What is kept of an analysis: assigning new rows, drift and the saved file."""

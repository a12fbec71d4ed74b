"""What the clusters are like, in the table's own terms."""

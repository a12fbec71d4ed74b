"""What groups a table holds, if any. The automatic choice and the verdict both start from this."""

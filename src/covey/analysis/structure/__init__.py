"""Evidence that a table has clusters. The automatic choice and the verdict both rest on it."""

"""Reading and writing files, the roles of columns, and preparation."""

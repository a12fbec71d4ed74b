"""The work of each command, from files to files. Each imports only what it needs."""

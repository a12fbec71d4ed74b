"""Charts, the HTML page and the terminal summary."""

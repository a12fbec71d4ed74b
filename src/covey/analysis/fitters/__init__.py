"""For each method, the functions that pick the parameters left open and run it on a Job."""

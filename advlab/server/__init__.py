"""What one process needs to serve many visitors: the worker, runs and their descriptions, and the host's limits."""

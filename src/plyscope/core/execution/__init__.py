"""Parallel and isolated execution in threads and worker processes."""

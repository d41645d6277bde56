"""Paths, processes and git."""

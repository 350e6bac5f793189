"""Synthetic logs, for the demo and for tests."""

"""Frames become named features, each with a suspicious side and a phrase."""

"""Scores become ranked, folded and explained findings."""

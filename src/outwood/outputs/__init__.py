"""Findings become text and files."""

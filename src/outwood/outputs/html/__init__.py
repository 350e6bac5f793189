"""Offline pages: one look, from shared templates and charts."""

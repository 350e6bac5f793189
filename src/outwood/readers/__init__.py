"""Paths become typed polars frames."""

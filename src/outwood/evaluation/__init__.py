"""Measures detectors against labels. Labels choose rows and judge scores; they never enter a feature."""

"""Measurements of accuracy and speed. Nothing imports this package."""

"""Turns recordings into a trained network. Needs the `train` extra."""

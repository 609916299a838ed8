"""Reads other people's files into a site and recordings. Nothing here imports torch."""

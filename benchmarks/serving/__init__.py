"""The server's speed beside its peers, a soak, and the gain from tracking. See docs/figures.md."""

"""Each feature through each interface, beside the least that it could cost."""

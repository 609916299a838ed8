"""What the fixes tell about the site: which antennas are down or lie, and how good the answers are."""

"""Files to deploy with. The only Python here builds the dashboard."""

"""What is kept and told of each device: its last links, its track and its latest fix."""

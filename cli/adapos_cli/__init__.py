"""The `adapos` command: the only place that joins the other packages."""

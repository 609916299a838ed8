"""Grafana's provisioning, and the source of its dashboard."""

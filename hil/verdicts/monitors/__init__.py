"""Monitors: what holds in every run that has a controller, whatever its scenario asks."""

"""Scenario files, the catalogue, and the building of a simulation from them."""

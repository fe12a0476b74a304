"""Drafts a signal map from the names, units and comments in a database."""

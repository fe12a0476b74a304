"""Reads a logged drive from a logger's file."""

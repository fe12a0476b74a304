"""The commands as functions. `hil.cli` parses their options and prints their results."""

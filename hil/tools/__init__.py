"""The commands around a run, as functions. `hil.cli` parses their options and prints their results."""

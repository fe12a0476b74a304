"""The ECU side: the reference controller, which starts at reference.py, and the C ECU."""

"""The ECU side: the reference controller, which starts at reference.py, a classic ABS and the C ECU."""

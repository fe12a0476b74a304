"""The ECU side: reference controllers and the C example."""

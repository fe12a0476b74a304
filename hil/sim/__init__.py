"""The tick and all that it does. It knows no clock, process or file."""

"""The plant as an FMU that needs no Python: its compiled step, an image of its memory and a C wrapper."""

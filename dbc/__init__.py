"""The bench's own DBC files and signal maps."""

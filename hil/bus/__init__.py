"""CAN: DBC files, signal maps, the compiled codec and adapters."""

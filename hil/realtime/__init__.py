"""The tick on the wall clock: the pacer, the host and the live bus."""

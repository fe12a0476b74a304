"""The tick, and the clocks that drive it."""

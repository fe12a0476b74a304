"""Many lockstep runs across cores or a cluster: sweeps, and the tuning of a controller."""

"""The car: chassis, wheels, brakes, driveline, sensors and the road under it."""

"""Example controllers, and the files of the starter folder."""

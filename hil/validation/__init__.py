"""The plant against models and measurements from elsewhere."""

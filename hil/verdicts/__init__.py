"""How a run is judged, from what is stored of it alone."""

"""What a run does and how it is judged."""

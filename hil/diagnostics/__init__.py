"""Talking to an ECU over raw frames: UDS and XCP."""

"""Fits a .tir tire to rig data."""

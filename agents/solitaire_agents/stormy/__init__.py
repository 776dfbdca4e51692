"""Stormy's kit."""

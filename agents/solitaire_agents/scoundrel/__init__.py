"""Scoundrel's kit."""

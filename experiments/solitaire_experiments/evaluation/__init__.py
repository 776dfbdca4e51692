"""Agents and the solver over sets of deals, and the statistics of their results."""

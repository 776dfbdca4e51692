"""`solitaire-gym sweep`: a grid of experiments, each cell run once."""

"""`solitaire-gym train`: run folders, and the two learners that fill them."""

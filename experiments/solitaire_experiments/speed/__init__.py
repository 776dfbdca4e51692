"""`solitaire-gym speed`: steps a second, beside other environments in the same run."""

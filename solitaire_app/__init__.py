"""What a person operates: the command line, play in the terminal, and the browser app."""

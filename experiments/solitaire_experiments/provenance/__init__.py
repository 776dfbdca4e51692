"""What a piece of work is: its spec, the user's files and values behind it, and the one comparison."""

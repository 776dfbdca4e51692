"""Games for people: played in the terminal, or replayed from a record."""

"""Users' own code: importing it, telling it from a library's, and seeing what it holds and reads."""

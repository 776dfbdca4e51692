"""Results for people: in the terminal, as Markdown and as charts."""

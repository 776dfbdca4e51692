"""From a name, a file or a user's object to an agent."""

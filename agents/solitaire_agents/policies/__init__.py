"""From a user's function, module, model or language model to an agent."""

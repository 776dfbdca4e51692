"""Games in words: prompts, the reading of answers, and the env that joins them."""

"""`solitaire-gym web`: play, watch, review and get advice in a browser. Needs the `web` extra."""

"""The games as other libraries want them. Each bridge needs the extra of its name, and holds no rule."""

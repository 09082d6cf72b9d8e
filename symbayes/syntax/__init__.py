"""Text to expressions. Nothing here executes what it reads."""

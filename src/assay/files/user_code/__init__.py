"""The user's own functions and commands: loading and running them, and telling when they have changed."""

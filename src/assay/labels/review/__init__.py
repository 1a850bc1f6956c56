"""The review of a run: what people must decide, and the verdict that follows."""

"""The book of labels: what people have said about each answer, and how it reaches a verdict."""

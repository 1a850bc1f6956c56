"""A report as people and CI systems read it: terminal, Markdown, HTML and JUnit."""

"""Reading what people save: text, tables, YAML and Python functions."""

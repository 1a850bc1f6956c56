"""Files that get a team started."""

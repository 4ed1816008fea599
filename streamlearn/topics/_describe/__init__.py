"""Words and scores that describe a topic to its reader."""

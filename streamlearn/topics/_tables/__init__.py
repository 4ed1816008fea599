"""What is learned of words: their counts by topic, facet or class."""

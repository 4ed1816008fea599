"""Coders, which split one document among the topics and learn nothing."""

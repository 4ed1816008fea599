"""What an event model does for each row and each label."""

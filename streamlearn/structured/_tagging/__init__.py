"""The parts of a tagger: its reader of tokens, its weights and losses, and its batch solver."""

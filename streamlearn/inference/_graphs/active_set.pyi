# Only other extensions can call this one.

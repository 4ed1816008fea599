"""Side-by-side runs against other libraries. Each public module has a `main` that prints tables."""

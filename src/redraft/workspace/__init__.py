"""Setting up a folder to work in, and checking that it works."""

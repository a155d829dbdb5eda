"""Commands that turn a file of any size into a file of rows."""

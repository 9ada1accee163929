"""What is deferred, as plain data."""

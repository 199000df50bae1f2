"""What becomes of a failure: it is shrunk, explained, saved, and perhaps accepted as known."""

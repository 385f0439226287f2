"""The magics and their views."""

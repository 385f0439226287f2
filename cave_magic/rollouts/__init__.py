"""Tasks with rewards, and running many of them on any executor."""

"""The semantic stream: what the model reads and writes."""

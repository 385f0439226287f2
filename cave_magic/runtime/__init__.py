"""The runtime stream: the namespace, and code running in it."""

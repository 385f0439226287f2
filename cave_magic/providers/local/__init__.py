"""The embedded llama.cpp engine. `install` and `server` run as child processes."""

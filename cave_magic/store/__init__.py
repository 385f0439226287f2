"""What is kept on disk: the journal, approved code and checkpoints."""

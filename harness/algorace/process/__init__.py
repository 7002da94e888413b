"""Starting, supervising and pooling child processes."""

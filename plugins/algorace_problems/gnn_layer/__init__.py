"""Message passing on graphs: aggregation, layers, pooling and node classification."""

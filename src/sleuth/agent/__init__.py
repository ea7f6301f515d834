"""Opens the stores, builds the graph, and runs it."""

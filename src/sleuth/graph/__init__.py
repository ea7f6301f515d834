"""The research graph: typed state and one module a node."""

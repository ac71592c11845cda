"""What follows from holding or shifting nodes, and which nodes to choose."""

"""What both families of agents share of Mesa."""

"""The commands that are pointed at a scenario, a graph or a study, and what they print of each family."""

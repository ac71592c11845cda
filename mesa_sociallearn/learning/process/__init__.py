"""A model's arguments, checked into arrays: all that the theory reads."""

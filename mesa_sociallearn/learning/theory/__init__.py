"""What agents will believe, and why, worked out from the checked process."""

"""Named and file-based descriptions of a model."""

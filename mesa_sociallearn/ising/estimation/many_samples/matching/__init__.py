"""Maximum likelihood: the parameters at which a model has the moments of its data."""

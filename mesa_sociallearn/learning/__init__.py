"""Social learning: likelihoods, rules, the compiled dynamics and their theory."""

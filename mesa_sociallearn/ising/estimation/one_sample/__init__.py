"""Learning a common coupling from one sample on a known network."""

"""Learning a network of couplings from many samples of the same nodes."""

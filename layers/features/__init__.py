"""What a network or a clustering reads from a spectrum."""

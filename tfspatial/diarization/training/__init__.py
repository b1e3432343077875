"""Training of the diarizer's networks."""

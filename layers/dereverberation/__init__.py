"""Linear prediction of the late reverberation."""

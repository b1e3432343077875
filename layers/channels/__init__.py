"""Real channels made fit to use: levels, gaps, faults and feeds."""

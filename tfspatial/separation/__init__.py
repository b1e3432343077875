"""A track for each person: it joins the diarizer and the enhancer."""

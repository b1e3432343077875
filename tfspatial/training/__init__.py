"""The one runner of `model.fit`: schedules, a run's folder, checkpoints, and many devices."""

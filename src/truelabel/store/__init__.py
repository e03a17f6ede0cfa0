"""What outlasts a run: the model file, the run folder and their upgrades."""

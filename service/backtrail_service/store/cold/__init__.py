"""Cold blocks: older text that is compressed again, with a dictionary, while the daemon is idle."""

"""What the commands, the explorer and Python programs ask of a run: text in, answers out."""

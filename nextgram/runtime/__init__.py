"""How a run uses the machine and speaks to the user. Nothing here shapes an artifact."""

"""Reading the workspace and past runs, and comparing them."""

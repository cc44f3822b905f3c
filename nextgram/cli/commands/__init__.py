"""Each command's options and help. The work is in the files above, and is imported only to run."""

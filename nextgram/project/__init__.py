"""Making a pipeline project, adding to it and reading its past runs."""

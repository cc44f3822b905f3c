"""The files that a release puts into a project: writing them, and upgrading them."""

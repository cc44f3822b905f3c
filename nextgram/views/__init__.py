"""One typed value for each thing that people look at. The ways in only show these."""

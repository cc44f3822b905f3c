"""The metrics file and the HTML report."""

"""Bringing a user's text into a project, and keeping it safe there."""

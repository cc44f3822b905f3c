"""Language models: what they all offer, their kinds, and their mixture."""

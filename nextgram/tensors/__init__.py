"""What a network trains on: sliding windows and embedding tables."""

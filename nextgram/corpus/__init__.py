"""From files as people saved them to clean, split documents."""

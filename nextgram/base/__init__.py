"""What every stage stands on: errors, settings, paths, file stamps and task running."""

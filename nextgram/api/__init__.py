"""Language models that take text: fitting, saving and opening them. None needs a project."""

"""The frame around the stages: the first check, the hash of their code, and their guard."""

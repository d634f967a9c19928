"""Trainers and Ray. Each module here imports its own library, and only when it is used."""

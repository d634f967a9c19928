"""Running a plan on threads: tasks, batches, failures and statistics."""

"""DAGs, their equivalence classes, what the user knows of them, and distances."""

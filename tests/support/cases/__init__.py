"""The configurations of each family's learners that the shared tests go through."""

"""The engines at work: each imports a model, partitions it, and runs its operators."""

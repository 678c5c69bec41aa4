"""What to try, in which order, and what each result proves."""

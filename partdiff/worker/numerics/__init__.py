"""Whether two things compute the same. docs/reference/equality.md has the method."""

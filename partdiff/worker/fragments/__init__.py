"""Whether two things compute the same. docs/verify.md has the method and the tolerances."""

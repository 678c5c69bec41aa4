"""Changes one thing in a random network, and checks that partdiff never calls it equal."""

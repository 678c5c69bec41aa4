"""A benchmark with known answers: changes planted in small networks. See __main__.py."""

"""The Relay engine: TVM 0.19. Only `engine` and what it imports load TVM."""

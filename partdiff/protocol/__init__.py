"""What the parent and the workers tell each other: requests, tasks and events, as plain data."""

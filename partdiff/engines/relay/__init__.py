"""What the Relay engine offers."""

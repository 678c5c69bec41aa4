"""What the Relax engine offers."""

"""What all engines share in running a backend's pipeline and in watching it."""

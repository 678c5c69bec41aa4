"""Pure functions over Snapshots: align, compare, explain."""

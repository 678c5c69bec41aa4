"""A backend that a rules file describes. It runs on TVM's own partitioning passes."""

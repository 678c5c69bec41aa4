"""What every worker needs: reporting to the parent, patching libraries, and starting children."""

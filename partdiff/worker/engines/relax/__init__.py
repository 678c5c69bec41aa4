"""The Relax engine, on the apache-tvm wheels."""

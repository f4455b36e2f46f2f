# No experiment: the defaults alone.

"""Learning rules: the shipped family and users' own, behind one interface."""

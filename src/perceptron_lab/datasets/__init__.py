"""Data sets: built in, generated, read from tables or sampled from drawings."""

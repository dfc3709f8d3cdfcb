"""Recordings of a stream, and running them again."""

"""Decides which nodes a booking gets. Nothing here knows Django or does any I/O."""

"""Deleting what has left Git: one policy, and the guards that gather its evidence."""

"""Deleting what has left Git: one policy, and the guards that gather its evidence.

`plan` is the policy. It is pure, and serves `diff` and `sync`. Only `pruning` and `guards` reach a cluster.
"""

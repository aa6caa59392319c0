# Marks this repo's objects in a cluster. Choose it before the first sync, and keep it.
name: %name

# Deletions that could lose data wait until they are listed here.
# prune:
#   allow: [Namespace/old-team]

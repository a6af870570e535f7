"""The guided paths: connecting a pool, and making a first queue that submits."""

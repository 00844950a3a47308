"""Several indexes as one. Each is a part, in this process or, as a shard, in a Ray actor."""

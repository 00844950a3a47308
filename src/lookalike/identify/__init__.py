"""Which indexed pictures a photo shows, and where."""

"""Videos: their containers, packets and scenes."""

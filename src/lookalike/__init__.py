"""Content-based image search for photos and medical images."""

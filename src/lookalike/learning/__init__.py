"""Learning from the labels that users give."""

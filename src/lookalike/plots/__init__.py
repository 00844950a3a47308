"""Contact sheets and figures."""

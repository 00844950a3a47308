"""Single pictures: described, compared or reduced."""

"""The audit of a data set: its labels, outliers, copies and faulty pictures."""

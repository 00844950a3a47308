"""Files that hold other files: zip, tar and Parquet."""

"""The Parquet archive of settled decisions."""

"""HTTP and process supervision."""

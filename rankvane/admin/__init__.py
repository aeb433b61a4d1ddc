"""What the operator API does. Nothing here knows HTTP."""

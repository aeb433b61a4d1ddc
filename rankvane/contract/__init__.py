"""The shapes that cross the wire, and their validation."""

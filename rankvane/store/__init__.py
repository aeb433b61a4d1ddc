"""Everything that is stored: each key's name, each format, and the only code that talks to Redis."""

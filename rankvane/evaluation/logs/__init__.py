"""Readers that turn each kind of log into `Slates`."""

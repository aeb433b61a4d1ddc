"""Polling the feeds that supply the event detector with stories."""

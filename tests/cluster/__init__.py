"""Tests that start a Redis Cluster."""

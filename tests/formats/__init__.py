"""Tests that open what earlier releases stored."""

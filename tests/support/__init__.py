"""Helpers that the tests of every family share."""

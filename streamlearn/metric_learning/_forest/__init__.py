"""Boosted trees over a window, which the adaptive models weigh beside their neighbours."""

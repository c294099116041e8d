"""Shared utilities that depend on no graph, method or study."""

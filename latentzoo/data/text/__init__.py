"""Turning raw text into words."""

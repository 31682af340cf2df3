"""Whole jobs, made of the packages below."""

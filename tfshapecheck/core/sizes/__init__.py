"""Sizes that may not be known yet, and the one algebra on them."""

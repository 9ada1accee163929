"""Tries the library on real models, made small and given random weights."""

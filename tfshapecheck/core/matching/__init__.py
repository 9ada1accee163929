"""Specs against shapes: the evaluator."""

"""Finds shape bugs and misplaced checks in a traced graph, before any data runs."""

from tfshapecheck.analysis.order import check_order
from tfshapecheck.analysis.report import Finding, Report
from tfshapecheck.analysis.tracing import verify

__all__ = ["Finding", "Report", "check_order", "verify"]

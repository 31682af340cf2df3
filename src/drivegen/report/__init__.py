"""Self-contained HTML pages, built from finished results."""

from drivegen.report.evaluation import write_evaluation_report
from drivegen.report.run import ClipScores, Closeness, Future, Run, is_run_report, write_run_report

__all__ = [
    "ClipScores",
    "Closeness",
    "Future",
    "Run",
    "is_run_report",
    "write_evaluation_report",
    "write_run_report",
]

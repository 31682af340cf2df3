"""Self-contained HTML pages, built from finished results."""

from drivegen.report.evaluation import write_evaluation_report
from drivegen.report.run import Run, write_run_report

__all__ = ["Run", "write_evaluation_report", "write_run_report"]

"""Self-contained HTML pages: no script, and nothing fetched."""

from streamreject.report.evaluation import evaluation_page
from streamreject.report.metrics import metrics_page

__all__ = ["evaluation_page", "metrics_page"]

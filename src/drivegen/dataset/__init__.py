"""The prepared store: memory-mapped clips, and a split by drive."""

from drivegen.dataset.overview import summary_table, write_contact_sheet
from drivegen.dataset.preparation import prepare
from drivegen.dataset.store import Dataset, load_dataset

__all__ = ["Dataset", "load_dataset", "prepare", "summary_table", "write_contact_sheet"]

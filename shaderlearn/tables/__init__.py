"""Trains a model on a table file, and predicts in the table's own labels and units."""

from .networks import create_network, get_batch_size, get_step_count
from .predictions import predict_csv
from .prepared import Prepared, filter_options_for_target, prepare, read_column_names
from .report import Report
from .selection import train

__all__ = [
    "Prepared",
    "Report",
    "create_network",
    "filter_options_for_target",
    "get_batch_size",
    "get_step_count",
    "predict_csv",
    "prepare",
    "read_column_names",
    "train",
]

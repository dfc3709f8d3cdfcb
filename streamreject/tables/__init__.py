"""Tables of feature vectors: CSV and TSV, JSON Lines, Parquet and .npz, gzipped or not."""

from streamreject.tables.formats import is_table
from streamreject.tables.reading import is_collected, read_table
from streamreject.tables.records import table_records
from streamreject.tables.table import GARBAGE, Table
from streamreject.tables.writing import check_writable, write_table

__all__ = [
    "GARBAGE",
    "Table",
    "check_writable",
    "is_collected",
    "is_table",
    "read_table",
    "table_records",
    "write_table",
]

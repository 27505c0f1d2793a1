"""Record types, file readers, the DuckDB store and its published Parquet."""

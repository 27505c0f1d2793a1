"""The responders' console. It reads the published Parquet, and writes only events and cases."""

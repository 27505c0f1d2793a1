"""Judges a timeline model on an export: its metrics, its backtest and the paper's tables."""

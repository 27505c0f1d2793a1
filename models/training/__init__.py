"""Fits a timeline model to labelled people."""

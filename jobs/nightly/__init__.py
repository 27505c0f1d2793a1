"""The scheduled jobs: snapshot, retraining and drift."""

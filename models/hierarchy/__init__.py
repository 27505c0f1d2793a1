"""A main task learned beside its authors' demographics (Chen, Huang and Chen, IACT 2023)."""

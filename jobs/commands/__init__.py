"""One module a command. Each imports its work when it runs, which keeps `--help` quick."""

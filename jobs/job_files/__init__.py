"""The run command: reading a job file, checking it, and running its steps."""

"""Where bytes live: the workspace, leases, users' files and the error types."""

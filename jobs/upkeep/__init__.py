"""The commands that look after a workspace: status, report and verify."""

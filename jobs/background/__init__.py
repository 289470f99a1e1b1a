"""Jobs that go on without their user: submit, jobs, logs and cancel."""

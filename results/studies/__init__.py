"""Best-worst studies as they are stored, and the files of answers that other platforms write."""

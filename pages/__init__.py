"""All that a browser shows, on one base template and one style sheet."""

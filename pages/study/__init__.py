"""The site on which annotators answer a study."""

"""The sheet of drawn memes that `suggest` makes."""

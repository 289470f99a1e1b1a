"""The one stage that fits heads, for cv and train alike, and the two ways in which workers get the features."""

"""Which memes to keep: rules on one caption, then limits across a template's captions."""

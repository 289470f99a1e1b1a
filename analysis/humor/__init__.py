"""Features for judging humor: how a caption stands out from the other captions of its template."""

"""What is wrong with a set of labelled memes: look-alikes, doubtful labels, and scores that come too easily."""

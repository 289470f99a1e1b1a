"""What cv, train and evaluate decide before any fit: the memes, the defaults and the folds. It runs on tables."""

"""What is learnt or collected, as it is stored: experiments, models, studies, verdicts and runs."""

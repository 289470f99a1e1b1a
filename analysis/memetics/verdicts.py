"""The paper's verdicts. They stand apart from the protocol, which needs the `identify` extra."""

MEMES = ("CM", "FM", "MI", "TS", "MT")
NON_MEMES = ("nMIT", "nMM")
VERDICTS = (*MEMES, *NON_MEMES)

"""The bws commands, which design a best-worst study, collect its answers and analyse them."""

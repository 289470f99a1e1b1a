"""The commands that build a corpus: import, scrape, fetch, filter and labels."""

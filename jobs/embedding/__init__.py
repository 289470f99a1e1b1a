"""The embed command, which fills the cache with vectors."""

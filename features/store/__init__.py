"""The Zarr feature store.

Writers keep a ledger of reserved rows and finished shards (`ledger`), and write each shard once
(`shards`). `publish` turns the ledger into plain Zarr arrays and metadata, which is all that readers
use (`published`, `reading`). docs/store.md describes the format.
"""

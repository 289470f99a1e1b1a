"""The Zarr feature store.

A ledger says which input owns which row (`ledger`), and each shard is written once, sealed to its inputs (`shards`).
memetrics reads through the ledger (`index`, `reading`), and `publish` derives plain Zarr arrays from it for other
programs. `merging` closes and compacts it. docs/store.md describes the format.
"""

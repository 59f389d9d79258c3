"""The on-disk format: a sharded Zarr v3 group with a manifest and checksums."""

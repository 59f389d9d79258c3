"""Where panels come from: the catalog, downloads and one reader per file layout."""

from rpmgen.sources.datasets import dataset_space, open_source
from rpmgen.sources.source import Source

__all__ = ["Source", "dataset_space", "open_source"]

"""Where panels come from: the catalog, downloads and one reader per file layout."""

from rpmgen.sources.datasets import DatasetInfo, dataset_space, download, list_datasets, open_source
from rpmgen.sources.source import Source

__all__ = ["DatasetInfo", "Source", "dataset_space", "download", "list_datasets", "open_source"]

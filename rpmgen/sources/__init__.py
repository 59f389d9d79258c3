"""Where panels come from: the catalog, downloads and one reader per file layout."""

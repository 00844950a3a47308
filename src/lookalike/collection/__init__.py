"""The collection without a query: its pages, facets, entries, vectors and selections."""

"""Hill climbing and order search."""

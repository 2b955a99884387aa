"""From an encoded table to a model: search, fill missing values, weigh the networks."""

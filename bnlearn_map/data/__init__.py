"""From a DataFrame to encoded variables."""

"""The exact optimum and the exact posterior."""

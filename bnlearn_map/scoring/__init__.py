"""Counts, likelihoods, priors and the cache of family scores."""

"""Markov chain Monte Carlo over DAGs."""

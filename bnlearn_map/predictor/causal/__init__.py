"""Interventions, effects and the strength of links."""

"""Cross-validation over prior strengths."""

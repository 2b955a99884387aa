"""The local score of conditional probability tables."""

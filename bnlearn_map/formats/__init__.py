"""The saved model and the exports."""

"""The local scores of Gaussian and softmax regressions."""

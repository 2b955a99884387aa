"""Finding the best classes and the posterior over all of them."""

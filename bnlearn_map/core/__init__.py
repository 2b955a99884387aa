"""Types, errors, argument checks and run control that all layers share."""

"""Models learned by stochastic gradients: logistic regression, and recurrent filters."""

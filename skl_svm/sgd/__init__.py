"""Stochastic subgradient descent on the primal of a linear support vector machine."""

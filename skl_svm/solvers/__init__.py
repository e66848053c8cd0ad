"""The optimisation problems and a module per method. Solvers neither warn nor know kernels."""

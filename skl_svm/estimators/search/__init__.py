"""Cross-validation over C and kernels, with one Gram for each kernel and warm starts along C."""

"""The methods that solve a `Problem`. `policy` says which one runs when."""

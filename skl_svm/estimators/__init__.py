"""The scikit-learn face: parameters, validation, fitted attributes and warnings."""

"""Support vector machines for scikit-learn that are fast and prove their answers."""

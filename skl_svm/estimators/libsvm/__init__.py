"""The estimators with the arguments of `sklearn.svm`, and with LIBSVM's layout of attributes."""

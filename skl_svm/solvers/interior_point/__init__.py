"""CVXOPT's interior point: on the whole Hessian (`dense`), or on features (`low_rank`)."""

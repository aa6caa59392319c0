"""`gitops-ctl demo`: a checked tour of the product on a temporary sandbox."""

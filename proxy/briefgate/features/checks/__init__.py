"""The rules in `_CHECKS.yaml` files, and whether a call or a change breaks them."""

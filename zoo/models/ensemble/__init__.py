"""The `auto` ensemble: its members, their weights and its survival variant."""

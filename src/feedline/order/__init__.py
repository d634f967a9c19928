"""Which sample comes when: pure functions of a seed, an epoch and a position."""

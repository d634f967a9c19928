"""The work behind the methods that choose samples by their fields. `order/` has the arithmetic."""

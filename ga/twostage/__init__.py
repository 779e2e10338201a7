"""The default trainer: coarse tables that propose candidates, and a second look that judges them."""

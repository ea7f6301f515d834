"""Pure functions over text: passages, ranking, citations and the claim check."""

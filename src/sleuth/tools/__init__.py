"""What the planner can call."""

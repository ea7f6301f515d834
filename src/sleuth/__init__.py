"""A research agent that checks each claim against its source and gets cheaper with use."""

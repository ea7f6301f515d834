"""The chat client: any OpenAI-compatible endpoint, with model quirks as data."""

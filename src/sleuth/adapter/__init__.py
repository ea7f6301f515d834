"""The HTTP server: OpenAI's chat protocol, Open WebUI's habits, and the runs API."""

"""The two Flask apps that serve the built-in models through OpenAI's HTTP API."""

"""The models that run on this machine, served by the two `workers.models` processes with OpenAI's API."""

"""Azure OpenAI: OpenAI's LLMs, deployed in an Azure resource."""

"""The response models that the API and webhooks share."""

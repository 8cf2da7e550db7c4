"""Google's Gemini realtime models, over the Live API."""

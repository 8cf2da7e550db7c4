"""The speech-to-speech engines, in which the provider detects turns and generates the replies."""

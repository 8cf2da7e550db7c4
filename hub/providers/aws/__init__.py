"""AWS: Amazon Transcribe for STT, Amazon Polly for TTS, and Amazon Comprehend for sentiment."""

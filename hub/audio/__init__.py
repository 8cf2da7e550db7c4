"""Telephony audio: codecs, resampling, VAD and file formats. The internal format is 8 kHz mu-law."""

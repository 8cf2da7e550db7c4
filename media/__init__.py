"""The media node: the gevent process that handles SIP, RTP and audio streams."""

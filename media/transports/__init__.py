"""Network transports: SIP sockets, RTP ports, AudioSocket and Twilio Media Streams."""

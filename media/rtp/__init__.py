"""Sans-I/O RTP, RTCP and SRTP for G.711 audio streams."""

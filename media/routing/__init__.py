"""Call routing: the B2BUA, hunt groups, IVR call flows, voicemail and transfers."""

"""Call detail records (CDRs), with their recordings, voicemail and post-processing."""

"""`aihub watch`: uploads the recordings and voicemail in a PBX's directories, without modifying them."""

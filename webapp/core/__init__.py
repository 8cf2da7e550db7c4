"""Request infrastructure that the rest of the web app builds on."""

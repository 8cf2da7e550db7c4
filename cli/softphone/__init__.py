"""`aihub call`: a scripted SIP softphone."""

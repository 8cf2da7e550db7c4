"""SIP registration: the registrar for phones, and the REGISTER client for PBXs."""

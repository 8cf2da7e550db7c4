"""The config models of trunks, extensions, hunt groups, call flows and other telephony resources."""

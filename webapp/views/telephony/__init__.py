"""The pages of the Telephony menu section."""

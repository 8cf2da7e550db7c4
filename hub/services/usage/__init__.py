"""Usage metering, pricing and monthly spending limits."""

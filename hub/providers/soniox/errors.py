"""Error mappings for Soniox, whose in-stream errors also carry an HTTP status."""

from hub.providers.error_mapping import NO_CREDIT, VendorApiError


class SonioxApiError(VendorApiError):
    mappings = {402: NO_CREDIT}

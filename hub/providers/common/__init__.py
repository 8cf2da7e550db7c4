"""Building blocks that the vendor packages share."""

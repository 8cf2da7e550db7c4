"""Call legs: the connections that carry a party's audio and signalling."""

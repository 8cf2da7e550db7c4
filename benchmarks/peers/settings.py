"""Agent settings shared by all frameworks. The bots import this, so it must not import the hub."""

from enum import StrEnum


class AgentMode(StrEnum):
    """An agent's engine and audio format. The value is the number to dial."""

    G711 = "701"  # Speech to speech.
    PCM = "702"  # Speech to speech at 24 kHz, the peers' default.
    CASCADE = "703"


PROMPT = "You track orders."
GREETING = "Hello there."
ENDPOINTING_SECONDS = 0.6  # Silence that ends a turn in the cascade.

# The hub's VAD defaults.
VAD_THRESHOLD = 0.5
VAD_START_SECONDS = 0.09
VAD_STOP_SECONDS = 0.25

"""Moonshine's beam search, with a scripted decoder."""

import numpy as np
import pytest

from workers.models.stt import END_TOKEN, SAMPLE_RATE, MoonshineRecognizer


@pytest.fixture(scope="module")
def recognizer():
    return MoonshineRecognizer()


@pytest.mark.parametrize(("probability", "expected_text"), [(0.9, "Press six."), (0.5, "Press six")])
def test_only_a_confident_full_stop_ends_the_text(recognizer, monkeypatch, probability, expected_text):
    tokenizer = recognizer._tokenizer
    word_tokens = tokenizer.encode("Press six", add_special_tokens=False).ids
    script = [
        *((token_id, 1) for token_id in word_tokens),
        (tokenizer.token_to_id("."), probability),
        (END_TOKEN, 1),
    ]

    def decode_step(encoder_states, beam, past):
        token, token_probability = script[len(beam[0].tokens) - 1]
        log_probs = np.full((len(beam), tokenizer.get_vocab_size()), -30.0)
        log_probs[:, token] = np.log(token_probability)
        return log_probs

    monkeypatch.setattr(recognizer, "_decode_step", decode_step)
    assert recognizer.transcribe(np.sin(np.arange(SAMPLE_RATE, dtype=np.float32))) == expected_text

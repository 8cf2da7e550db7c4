"""Word error counting for STT output."""

import re

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def split_words(text: str) -> list[str]:
    return [DIGITS[int(word)] if word.isdigit() else word for word in re.findall(r"[a-z']+|\d", text.lower())]


def count_word_errors(reference: list[str], hypothesis: list[str]) -> int:
    """Return the Levenshtein distance between the word lists `reference` and `hypothesis`."""
    row = list(range(len(hypothesis) + 1))
    for word in reference:
        previous_row = row
        row = [previous_row[0] + 1]
        for index, hypothesis_word in enumerate(hypothesis):
            substitution_cost = 0 if word == hypothesis_word else 1
            row.append(min(row[-1] + 1, previous_row[index + 1] + 1, previous_row[index] + substitution_cost))
    return row[-1]

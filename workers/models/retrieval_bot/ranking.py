"""Ranking of knowledge passages and tools against a request, on one score scale."""

from itertools import chain
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from hub.config.tools.base import ORDER_STATUS_TOOL
from workers.models.retrieval_bot.phonetic_correction import correct_phonetically
from workers.models.retrieval_bot.similarity import SimilarityScorer
from workers.models.retrieval_bot.tool_classifier import BotAction, TransferAction
from workers.models.retrieval_bot.utterance_parser import ParsedUtterance

MIN_PASSAGE_SCORE = 0.44
MIN_ACTION_SCORE = 0.48
MIN_DESIRE_TRANSFER_SCORE = 0.55  # Higher: "I want to buy a house" is similar to any other purchase request.
ACTION_BIAS = 0.03  # Favors passages for a question, and actions for a request or a complaint.
ORDER_STATUS_BONUS = 0.1  # Looking up the caller's order is preferred to a passage about orders.
PHONETIC_CORRECTION_PENALTY = 0.3
# How far a clause's score can raise the score of the whole utterance.
LAST_CLAUSE_WEIGHT = 0.6
OTHER_CLAUSE_WEIGHT = 0.3
MIN_CONFIDENT_MARGIN = 0.03  # Between the best option and the next action.


class RetrievedPassage(BaseModel):
    title: str = ""
    text: str
    questions: list[str] = Field([], max_length=100)

    @property
    def examples(self) -> tuple[str, ...]:
        return f"{self.title}: {self.text}", self.title, *self.questions


class SearchToolOutput(BaseModel):
    results: list[RetrievedPassage] = Field(max_length=20)


class RankingResult(NamedTuple):
    choice: RetrievedPassage | BotAction | None
    is_confident: bool = True


def rank_options(
    scorer: SimilarityScorer,
    utterance: ParsedUtterance,
    passages: list[RetrievedPassage],
    actions: list[BotAction],
) -> RankingResult:
    """Return the best passage or action for `utterance`, or no choice if none reaches its threshold."""
    options: list[RetrievedPassage | BotAction] = [*passages, *actions]
    examples = [option.examples for option in options]
    scores = _score_options(scorer, utterance, examples)
    action_bias = -ACTION_BIAS if utterance.is_question else ACTION_BIAS
    candidates = [
        (score + _get_score_bonus(option, action_bias), option)
        for score, option in zip(scores, options, strict=True)
        if score >= _get_min_score(option, utterance)
    ]
    if not candidates:
        return RankingResult(None)
    (best_score, best), *others = sorted(candidates, key=lambda candidate: -candidate[0])
    is_ambiguous = any(
        isinstance(other, BotAction) and best_score - score < MIN_CONFIDENT_MARGIN for score, other in others
    )
    return RankingResult(
        best, is_confident=not (is_ambiguous or utterance.is_declining or utterance.is_factual_question)
    )


def _get_score_bonus(option: RetrievedPassage | BotAction, action_bias: float) -> float:
    if isinstance(option, RetrievedPassage):
        return 0
    return ORDER_STATUS_BONUS if option.name == ORDER_STATUS_TOOL else action_bias


def _get_min_score(option: RetrievedPassage | BotAction, utterance: ParsedUtterance) -> float:
    if isinstance(option, TransferAction) and utterance.expresses_desire:
        return MIN_DESIRE_TRANSFER_SCORE
    return MIN_ACTION_SCORE if isinstance(option, BotAction) else MIN_PASSAGE_SCORE


def _score_options(
    scorer: SimilarityScorer, utterance: ParsedUtterance, examples: list[tuple[str, ...]]
) -> list[float]:
    """Score each option's `examples` against the utterance, its clauses and its phonetic correction."""
    utterance_scores = np.array(scorer.score_options(utterance.query, examples))
    scores = utterance_scores
    for clause in utterance.clauses:
        # A preamble dilutes the request, but may resolve its pronouns, so the two scores are blended.
        weight = LAST_CLAUSE_WEIGHT if clause == utterance.clauses[-1] else OTHER_CLAUSE_WEIGHT
        scores = np.maximum(
            scores, utterance_scores + weight * (scorer.score_options(clause, examples) - utterance_scores)
        )
    if scores.max(initial=0) < MIN_PASSAGE_SCORE:
        corrected_query = correct_phonetically(utterance.query, chain(*examples))
        scores = np.maximum(
            scores, np.array(scorer.score_options(corrected_query, examples)) - PHONETIC_CORRECTION_PENALTY
        )
    return [float(score) for score in scores]

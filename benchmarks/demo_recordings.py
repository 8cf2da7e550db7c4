"""The demo's word error rate on recorded speech: `python -m benchmarks.demo_recordings MANIFEST SET`."""

from collections import Counter

import click

from benchmarks.clips import Clip, build_clip_command
from benchmarks.demo_calls import call_demo_agent, format_latency_summary
from benchmarks.word_errors import count_word_errors, split_words


@build_clip_command
def main(clips: list[Clip], concurrency: int) -> None:
    """Play each clip on a separate call."""
    results = call_demo_agent([clip.ulaw for clip in clips], concurrency)
    error_count = word_count = 0
    for clip, result in zip(clips, results, strict=True):
        error_count += count_word_errors(split_words(clip.text), split_words(result.transcript))
        word_count += len(split_words(clip.text))
        click.echo(f"{clip.text}\n  transcript: {result.transcript}\n  action: {result.action}")
    click.echo(f"Word error: {error_count / word_count:.1%} of {word_count} words in {len(clips)} clips.")
    click.echo(
        f"Actions: {dict(Counter(result.action for result in results))}\n{format_latency_summary(results)}"
    )


if __name__ == "__main__":
    main()

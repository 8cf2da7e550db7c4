"""Word error, speed and memory of built-in Whisper: `python -m benchmarks.recordings SPEECH`."""

import io
import json
import multiprocessing
import resource
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import numpy as np

from benchmarks.word_errors import count_word_errors, split_words
from hub.audio import chunking, g711, wav
from hub.audio.offline_vad import UlawWavReader
from hub.providers.builtin.models import WHISPER_MODELS
from hub.providers.builtin.provider import BuiltinProvider
from workers.models import audio_io
from workers.models.on_demand.ipc_messages import TranscribeCommand
from workers.models.on_demand.mel_spectrogram import SAMPLE_RATE
from workers.models.on_demand.registry import ON_DEMAND_MODELS
from workers.models.on_demand.whisper import WhisperEngine

MEASUREMENTS = "errors", "speed", "memory"


class Clip(NamedTuple):
    path: Path
    text: str


class TranscriptionRun(NamedTuple):
    texts: list[str]  # One for each channel of each file.
    cpu_seconds: float
    seconds: float
    peak_megabytes: float


@click.command()
@click.argument("speech", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--set", "set_name", default="asterisk-en", help="Which of the manifest's sets to use.")
@click.option("--model", type=click.Choice(WHISPER_MODELS), default=WHISPER_MODELS[0])
@click.option("--threads", default=1)
@click.option("--minutes", default=10.0, help="Length of the recording whose speed is measured.")
@click.option(
    "--stock",
    "reference_python",
    metavar="PYTHON",
    help="An interpreter that has faster-whisper, to compare with.",
)
@click.option("--only", type=click.Choice(MEASUREMENTS), multiple=True, default=MEASUREMENTS)
def main(
    speech: Path,
    set_name: str,
    model: str,
    threads: int,
    minutes: float,
    reference_python: str | None,
    only: tuple[str, ...],
) -> None:
    """SPEECH holds mu-law WAV clips, and manifest.jsonl with a line for each: set, file and text."""
    entries = map(json.loads, (speech / "manifest.jsonl").read_text().splitlines())
    clips = [Clip(speech / entry["file"], entry["text"]) for entry in entries if entry["set"] == set_name]
    ON_DEMAND_MODELS[model].download_and_convert(lambda progress: None)
    if "errors" in only:
        run = run_builtin([clip.path for clip in clips], model, threads)
        print_result(f"{len(clips)} clips", run, [clip.text for clip in clips])
    with TemporaryDirectory() as directory:
        call_path = Path(directory, "call.wav")
        if "speed" in only:
            references = write_stereo_call(clips, minutes, call_path)
            print_result(f"{minutes:g} minutes", run_builtin([call_path], model, threads), references)
            for options in ({}, {"vad_filter": True}) if reference_python else ():
                print_result(
                    f"faster-whisper {options}",
                    run_faster_whisper(str(reference_python), call_path, model, threads, options),
                    references,
                )
        for duration_minutes in (6, 60) if "memory" in only else ():
            references = write_stereo_call(clips, duration_minutes, call_path)
            print_result(f"{duration_minutes} minutes", run_builtin([call_path], model, threads), references)


def write_stereo_call(clips: list[Clip], minutes: float, path: Path) -> list[str]:
    """Write a call of alternating `clips` over faint noise, and return each channel's text."""
    rng = np.random.default_rng(1)
    turns = []
    references = ["", ""]
    sample_count = 0
    for channel in cycle((0, 1)):
        if sample_count >= minutes * 60 * g711.SAMPLE_RATE:
            break
        clip = clips[rng.integers(len(clips))]
        recording = UlawWavReader(clip.path)
        samples = g711.decode(recording.read_samples(0, 0, recording.sample_count))
        turn = rng.normal(0, 10, (len(samples) + rng.integers(2400, 12_000), 2))
        turn[: len(samples), channel] += samples
        turns.append(g711.encode(turn.clip(-32768, 32767).astype(np.int16).ravel()))
        references[channel] += f" {clip.text}"
        sample_count += len(turn)
    with path.open("wb") as file:
        file.writelines([wav.build_wav_header(2 * sample_count, 2, ulaw=True), *turns])
    return references


def run_builtin(paths: list[Path], model: str, threads: int) -> TranscriptionRun:
    """Transcribe `paths` in a new process, so that its peak memory is measured in isolation."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(transcribe, paths, model, threads).result()


def transcribe(paths: list[Path], model: str, threads: int) -> TranscriptionRun:
    """Transcribe `paths` as a job and the models process do, without the socket between them."""
    engine = WhisperEngine(ON_DEMAND_MODELS[model].directory, threads)
    texts = []
    cpu_before = time.process_time()
    started_at = time.perf_counter()
    for path in paths:
        channel_texts = [""] * chunking.get_channel_count(path)
        for chunk in chunking.split_recording(
            path, BuiltinProvider.stt_class.capabilities.max_chunk_seconds, pack=True
        ):
            samples = audio_io.decode_audio_file(
                io.BytesIO(wav.build_pcm_wav(chunking.read_chunk_audio(path, chunk))), SAMPLE_RATE, 60
            )
            segments = engine.transcribe(TranscribeCommand(samples)).segments
            channel_texts[chunk.channel] += (
                f" {chunking.join_transcripts(chunking.align_segments(chunk, segments))}"
            )
        texts += channel_texts
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return TranscriptionRun(
        texts, time.process_time() - cpu_before, time.perf_counter() - started_at, peak_megabytes
    )


def run_faster_whisper(
    python: str, call_path: Path, model: str, threads: int, options: dict[str, bool]
) -> TranscriptionRun:
    script = Path(__file__).with_name("faster_whisper_baseline.py")
    command = [
        python,
        "-P",
        script,
        call_path,
        ON_DEMAND_MODELS[model].directory,
        str(threads),
        json.dumps(options),
    ]
    return TranscriptionRun(*json.loads(subprocess.check_output(command)))


def print_result(title: str, run: TranscriptionRun, references: list[str]) -> None:
    error_count = sum(
        count_word_errors(split_words(text), split_words(hypothesis))
        for text, hypothesis in zip(references, run.texts, strict=True)
    )
    word_count = sum(len(split_words(text)) for text in references)
    click.echo(
        f"{title}: word error {error_count / word_count:.1%} of {word_count}, "
        f"{run.cpu_seconds:.1f} s of CPU, {run.seconds:.1f} s in all, {run.peak_megabytes:.0f} MB at most"
    )


if __name__ == "__main__":
    main()

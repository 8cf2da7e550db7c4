import pytest

from benchmarks.load.speech import synthesize_corpus
from tests.support.programs import require_program


@pytest.fixture(scope="session")
def speech(tmp_path_factory):
    require_program("espeak-ng", "espeak-ng")
    return synthesize_corpus(tmp_path_factory.mktemp("speech"))

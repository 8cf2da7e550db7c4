import pytest

from tests.support.fake_pbx import PbxDialog
from tests.support.user_agent_driver import PBX_ADDRESS, UserAgentDriver


@pytest.fixture
def driver():
    return UserAgentDriver()


@pytest.fixture
def pbx():
    return PbxDialog(PBX_ADDRESS)


@pytest.fixture
def ok_response(driver, pbx):
    """Establish a call, and return its 200 OK."""
    return driver.establish_call(pbx)

"""The port checks that run before `aihub up` starts any process."""

import socket

import click
import pytest

from cli.common import preflight
from tests.support.ports import allocate_port


@pytest.fixture(autouse=True)
def sip_port(set_env):
    port = allocate_port(3)
    set_env(
        AIHUB_HTTP_BIND=f"127.0.0.1:{allocate_port()}",
        AIHUB_STREAM_BIND=f"127.0.0.1:{allocate_port()}",
        AIHUB_SIP_BIND=f"127.0.0.1:{port}",
    )
    return port


@pytest.mark.parametrize("variable", ["AIHUB_SIP_BIND", "AIHUB_SIP_TLS_BIND", "AIHUB_AUDIOSOCKET_BIND"])
def test_a_tcp_port_in_use_is_reported_with_its_variable(set_env, variable):
    with socket.create_server(("127.0.0.1", allocate_port())) as listener:
        set_env(**{variable: f"127.0.0.1:{listener.getsockname()[1]}"})
        with pytest.raises(click.ClickException, match=f"TCP port .* change {variable}"):
            preflight.check_ports()


def test_tls_may_follow_the_sip_port_only_with_one_node(set_env, sip_port):
    set_env(AIHUB_SIP_TLS_BIND=f"127.0.0.1:{sip_port + 1}")
    preflight.check_ports()
    set_env(AIHUB_MEDIA_PROCESSES=2)
    with pytest.raises(click.ClickException, match="AIHUB_SIP_TLS_BIND and AIHUB_SIP_BIND both"):
        preflight.check_ports()

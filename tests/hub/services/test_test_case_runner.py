from threading import Thread

import orjson
from websockets.frames import Frame, Opcode
from websockets.sync.server import serve

from hub.cdr.events import CALL_EVENT_ADAPTER, NoteEvent
from hub.cluster import test_calls
from hub.config.agent.test_cases import AgentTestCase
from hub.services.agents import test_runner


def test_an_event_in_the_same_segment_as_the_end_of_a_turn_is_recorded(set_env, monkeypatch):
    note = NoteEvent(at=1, text="Late.")
    waiting = orjson.dumps({"type": test_calls.WAITING_MESSAGE_TYPE})

    def serve_fake_node(socket):
        frames = [Frame(Opcode.TEXT, payload) for payload in (waiting, CALL_EVENT_ADAPTER.dump_json(note))]
        socket.socket.sendall(b"".join(frame.serialize(mask=False) for frame in frames))  # In one write.
        socket.recv()
        socket.send(waiting, text=True)

    monkeypatch.setattr(test_calls, "create_test_call", lambda request: "/")
    events = []
    with serve(serve_fake_node, "127.0.0.1", 0) as server:
        Thread(target=server.serve_forever).start()
        set_env(AIHUB_STREAM_BIND=f"127.0.0.1:{server.socket.getsockname()[1]}")
        assert (
            test_runner._play_test_case(AgentTestCase(name="Hello", messages=["Hello"]), None, events) == []
        )
    assert events == [note]

"""Shared setup for end-to-end calls to an agent."""

import itertools

from tests.system.sip.tenant import SystemTenant, build_openai_provider

_number_counter = itertools.count(48_100, 2)
REALTIME_ENGINE = {"realtime": {"provider": "openai"}}
CASCADE_ENGINE = {"cascade": {component: {"provider": "openai"} for component in ("stt", "llm", "tts")}}


class AgentTenant(SystemTenant):
    """A tenant with a trunk at `address` and two agents."""

    def __init__(self, hub, openai, address="127.0.0.1", sales=None, **agent):
        """Apply the tenant. Its first agent transfers to the second, or by REFER to the number `sales`."""
        first_number = next(_number_counter)
        self.number = str(first_number)
        self.sales_number = sales or str(first_number + 1)
        opening = {} if {"greeting", "introduction"} & agent.keys() else {"opening": "caller"}
        desk_agent = {
            "slug": "desk",
            "name": "Desk",
            "number": self.number,
            "keypad": {"enabled": True},
        } | opening
        desk_agent["transfers"] = [{"name": "to_sales", "number": self.sales_number}]
        sales_agent = {"slug": "sales", "name": "Sales", "number": str(first_number + 1), "opening": "caller"}
        super().__init__(
            hub,
            providers=[build_openai_provider(openai)],
            agents=[
                desk_agent | ({} if "cascade" in agent else REALTIME_ENGINE) | agent,
                sales_agent | REALTIME_ENGINE,
            ],
            trunks=[{"name": "pbx", "addresses": [address], "transfer": "refer"}],
        )

    def wait_for_agent_call(self):
        """Wait for the first agent's call and return it, with the transcript as (speaker, text) pairs."""
        call = self.wait_for_call_to(self.number)
        return call | {
            "transcript": [(utterance["speaker"], utterance["text"]) for utterance in call["transcript"]]
        }

"""Generates one day of synthetic calls, with all their dependent rows."""

import random
from collections import defaultdict
from datetime import timedelta
from decimal import Decimal
from itertools import accumulate
from types import SimpleNamespace

from sqlalchemy import String, insert, select

from hub.cdr.events import CALL_EVENT_ADAPTER, LegStartedEvent, UtteranceEvent
from hub.cdr.usage_counter import QUANTITIES
from hub.db import tables
from hub.db.search import full_text
from hub.db.tables import ResourceRow
from hub.services.agent_report import aggregation
from hub.services.agent_report import rows as agent_report_rows
from tests.support.factories import sample_data

# Synthetic words with Zipf frequencies: the first is in every call, and the last in only a few.
WORDS = [f"w{rank}x" for rank in range(1, 30_001)]
CUMULATIVE_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
UTTERANCES_PER_CALL = 16
WORDS_PER_UTTERANCE = 5
AGENTS = ("Reception", "Sales", "Support")
UTTERANCE_TEMPLATE = CALL_EVENT_ADAPTER.dump_python(
    UtteranceEvent(at=0, until=0, speaker="caller", text=""), mode="json"
)


class CallDayGenerator:
    """Generates calls in the 24 hours from `start`.

    Half belong to the tenant of `tenant_scope`. A fifth of those go to extensions, and a quarter of these
    to the extension of the user `clerk`.
    """

    def __init__(self, tenant_scope, start):
        self.session = tenant_scope.session
        self.large_tenant_id = tenant_scope.tenant.id
        self.start = start
        self.rng = random.Random(1)
        self.rows = defaultdict(list)
        self.report_rows = []
        resources = self.session.scalars(select(ResourceRow)).all()
        self.webhooks = {row.tenant_id: row.id for row in resources if row.kind == "webhooks"}
        self.extensions = {row.key: row.id for row in resources if row.kind == "extensions"}
        self.waveform = {side: self.rng.choices(range(100), k=400) for side in ("caller", "agent")}

    def insert_calls(self, count):
        small_tenant_ids = sorted(self.webhooks.keys() - {self.large_tenant_id})
        for index in range(count):
            tenant_id = self.rng.choice(small_tenant_ids) if index % 2 else self.large_tenant_id
            self._add_call(index, tenant_id, self.start + timedelta(days=index / count))
        for table in tables.Base.metadata.sorted_tables:
            if self.rows[table]:
                self.session.execute(insert(table), self.rows[table])
        report_tables = tables.AgentCallRow.__table__, tables.AgentTotalRow.__table__
        aggregation.insert_report_rows(self.session.connection(), self.report_rows, *report_tables)
        full_text.index_stale_passages(self.session)

    def _add_call(self, call_index, tenant_id, started_at):
        rng = self.rng
        to_extension = call_index % 10 == 0
        transferred = not to_extension and rng.random() < 0.2
        call = self._add_row(
            tables.CallRow,
            id=rng.randbytes(15).hex(),
            tenant_id=tenant_id,
            started_at=started_at,
            seconds=rng.uniform(20, 200),
            caller=f"+1555{rng.randrange(10**7):07}",
            callee="700",
            trunk="Office",
            direction="inbound",
            outcome="answered",
            outcome_detail="extension" if to_extension else "voice_agent",
            disconnected_by="transfer" if transferred else "caller",
            transferred_to="201" if transferred else None,
            test=False,
            waveform=self.waveform,
        )
        utterances = [self._build_utterance(index) for index in range(UTTERANCES_PER_CALL)]
        if to_extension:
            extension = "299" if call_index % 40 == 0 else rng.choice(list(self.extensions))
            self._add_extension_rows(call, utterances, extension, is_voicemail=call_index % 30 == 0)
        else:
            self._add_agent_rows(call, utterances, has_ticket=call_index % 9 == 0)
        self._add_usage_and_log_rows(call, call_index)

    def _build_utterance(self, index):
        text = " ".join(self.rng.choices(WORDS, cum_weights=CUMULATIVE_WEIGHTS, k=WORDS_PER_UTTERANCE))
        reply = {"speaker": "agent", "delay": self.rng.lognormvariate(0, 0.4)} if index % 2 else {}
        return UTTERANCE_TEMPLATE | {"at": index, "until": index + 1, "text": text} | reply

    def _add_agent_rows(self, call, utterances, has_ticket):
        name = self.rng.choice(AGENTS)
        leg = self._add_leg(
            call, "agent", name.lower(), name, sample_data.build_agent_joined_event(name), utterances
        )
        self.report_rows += agent_report_rows.build_report_rows(call, [leg])
        if has_ticket:
            self._add_row(
                tables.TicketRow,
                tenant_id=call.tenant_id,
                call_id=call.id,
                created_at=call.started_at,
                status="closed",
                caller=call.caller,
                subject="A call",
                queue="Support",
                summary=" ".join(utterance["text"] for utterance in utterances[:6]),
                answers=[],
            )

    def _add_extension_rows(self, call, utterances, number, is_voicemail):
        kind = "voicemail" if is_voicemail else "extension"
        self._add_leg(call, kind, number, "", LegStartedEvent(kind=kind, key=number, name=""), [])
        owner_fields = {
            "tenant_id": call.tenant_id,
            "extension_id": self.extensions[number],
            "number": number,
        }
        call_fields = {
            name: getattr(call, name) for name in ("started_at", *tables.CallExtensionRow.FILTER_COLUMNS)
        }
        self._add_row(tables.CallExtensionRow, **owner_fields, **call_fields, call_id=call.id)
        if is_voicemail:
            message = {"id": call.id, "left_at": call.started_at, "caller": call.caller, "seconds": 20}
            self._add_row(tables.VoicemailRow, **owner_fields, **message, heard=True)
        self._add_row(
            tables.TranscriptRow,
            tenant_id=call.tenant_id,
            call_id=call.id,
            part="voicemail" if is_voicemail else "call",
            redacted=False,
            is_complete=True,
            gaps=[],
            segments=[],
            text="\n".join(utterance["text"] for utterance in utterances),
        )

    def _add_usage_and_log_rows(self, call, call_index):
        owner_fields = {"tenant_id": call.tenant_id}
        started_at = call.started_at
        counts = dict.fromkeys(QUANTITIES, 0) | {"milliseconds": int(1000 * call.seconds)}
        money = {"cost": Decimal("0.02"), "price": Decimal("0.05")}
        for provider in ("", "Main"):
            source = {"month": f"{started_at:%Y-%m}", "feature": "agent", "provider": provider}
            self._add_row(
                tables.UsageRow, **owner_fields, **counts, **money, **source, at=started_at, call_id=call.id
            )
        if call_index % 5 == 0:
            audit_fields = {
                "actor": "owner",
                "action": "played",
                "subject": f"the recording of call {call.id}",
            }
            self._add_row(
                tables.AuditRow,
                **owner_fields,
                **audit_fields,
                at=started_at,
                kind="access",
                address="192.0.2.1",
            )
        if call_index % 3 == 0:
            self._add_row(
                tables.DeliveryRow,
                **owner_fields,
                id=f"msg_{call.id}",
                webhook_id=self.webhooks[call.tenant_id],
                call_id=call.id,
                event="call.ended",
                created_at=started_at,
                status="delivered",
                due_at=None,
            )

    def _add_leg(self, call, kind, key, name, start_event, utterances):
        log = [CALL_EVENT_ADAPTER.dump_python(start_event, mode="json"), *utterances]
        names = {"kind": kind, "key": key, "name": name}
        return self._add_row(
            tables.LegRow, **names, call_id=call.id, position=0, seconds=call.seconds, log=log
        )

    def _add_row(self, model, **values):
        """Queue a row of `model` for insertion. Required string columns missing from `values` are empty."""
        required = (column for column in model.__table__.c if not (column.nullable or column.default))
        defaults = {column.name: "" for column in required if isinstance(column.type, String)}
        # A Core insert takes column names, and some differ from the model's attribute names.
        column_values = {model.__mapper__.columns[name].key: value for name, value in values.items()}
        self.rows[model.__table__].append(defaults | column_values)
        return SimpleNamespace(**values)

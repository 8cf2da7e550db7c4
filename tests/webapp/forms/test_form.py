"""The generic form macros, tested with a config model that has every field shape."""

from typing import Annotated, Literal

import pytest
from flask import render_template_string
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import BadRequest

from hub.config.agent.agent import Agent
from hub.schema.base import ConfigModel, InvalidInputError, TextArea, Unit
from tests.support.web_client import HtmlDocument
from webapp.forms import form_data
from webapp.forms.form import ModelForm


class WakePhrase(ConfigModel):
    text: str = ""
    aliases: list[str] = []


class Turns(ConfigModel):
    wait: Annotated[float, Unit("s")] = Field(0.5, ge=0, le=5)
    words: int | None = None
    phrases: list[WakePhrase] = []


class AllShapesModel(ConfigModel):
    notes: Annotated[str, TextArea(3)] = ""
    on: bool = True
    mode: Literal["smart", "after_pause"] = "smart"
    rate: Literal[8000, 16000] | None = None
    ignore: list[Literal["greeting", "tools"]] = ["tools"]
    options: dict[str, str] = {}
    turns: Turns = Turns()


POPULATED_MODEL = AllShapesModel(
    notes="a\nb",
    on=False,
    mode="after_pause",
    rate=16000,
    ignore=[],
    options={"top_k": "4"},
    turns={"wait": 2, "words": 0, "phrases": [{"text": "one", "aliases": ["a", "b"]}, {"text": "two"}]},
)
FORM_TEMPLATE = """{% import "macros/forms.html" as forms %}
{% call forms.form(form) %}{{ forms.settings(form, *form.model.model_fields) }}{% endcall %}"""


@pytest.fixture
def render_form(app):
    def render_document(saved=None, data=None):
        with app.test_request_context(method="POST" if data else "GET", data=data):
            form = ModelForm(AllShapesModel, saved)
            if form.is_submitted:
                with form.catch_validation_errors():
                    form.parse()
            return HtmlDocument(render_template_string(FORM_TEMPLATE, form=form))

    return render_document


def parse_values(values):
    return AllShapesModel.parse(form_data.parse_form_data(AllShapesModel, MultiDict(values), {}))


@pytest.mark.parametrize("model", [AllShapesModel(), POPULATED_MODEL])
def test_rendered_values_parse_to_the_same_model(render_form, model):
    assert parse_values(render_form(model.to_json_object()).get_form_values()) == model


def test_a_number_shows_its_unit_range_and_default(render_form):
    assert "Wait s From 0 to 5. The default is 0.5." in render_form().get_text("form")


def test_rows_are_added_and_removed_inside_a_group(render_form):
    values = render_form(POPULATED_MODEL.to_json_object()).get_form_values()
    after_removal = render_form(data=values | {"_action": "remove:turns.phrases.0"})
    assert [phrase.text for phrase in parse_values(after_removal.get_form_values()).turns.phrases] == ["two"]
    assert after_removal.get_text("[autofocus]") == "Add wake phrase"
    after_addition = render_form(data=values | {"_action": "add:turns.phrases"})
    assert [control["name"] for control in after_addition.select("[autofocus]")] == ["turns.phrases.2.text"]


@pytest.mark.parametrize(
    "action", ["add:notes", "add:x", "remove:turns.phrases.9", "remove:turns.phrases.x", "remove:"]
)
def test_action_on_an_unknown_list_or_row_is_rejected(render_form, action):
    with pytest.raises(BadRequest):
        render_form(data=render_form().get_form_values() | {"_action": action})


def test_invalid_number_is_preserved_with_its_error(render_form):
    page = render_form(data=render_form().get_form_values() | {"turns.wait": "soon"})
    assert page.get_form_values()["turns.wait"] == ["soon"]
    assert "number" in page.get_field_error("turns.wait")


def test_field_absent_from_the_form_keeps_its_saved_value():
    document = form_data.parse_form_data(
        AllShapesModel, MultiDict({"turns.wait": "1", "unknown": "x"}), POPULATED_MODEL.to_json_object()
    )
    assert document["turns"]["words"] == 0
    assert document["mode"] == "after_pause"
    assert "unknown" not in document


PATH_SEGMENTS = st.sampled_from(
    [*Agent.model_fields, "0", "1", "-1", "", "llm", "provider", "temperature", "name"]
)


@given(st.lists(st.tuples(st.lists(PATH_SEGMENTS, max_size=4).map(".".join), st.text(max_size=5))))
def test_any_form_data_yields_an_agent_or_validation_issues(pairs):
    document = form_data.parse_form_data(Agent, MultiDict(pairs), {"name": "A", "slug": "a"})
    assert document.keys() <= Agent.model_fields.keys()
    try:
        Agent.parse(document)
    except InvalidInputError as error:
        assert all(issue.field_path for issue in error.issues)  # noqa: PT017

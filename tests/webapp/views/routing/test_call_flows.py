"""The call flow editor and its diagram."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.factories import routing_resources
from tests.support.lookups import find_resource_row
from webapp.views.routing import call_flow_layout


@pytest.fixture
def editor(tenant_admin_client, tenant_scope):
    routing_resources.create_routing_resources(tenant_scope)
    return tenant_admin_client.get_page(
        f"/t/acme/call-flows/{find_resource_row(tenant_scope, 'Main menu').id}"
    )


def get_call_flow(tenant_scope):
    return find_resource_row(tenant_scope, "Main menu").resource


def test_opening_every_step_and_saving_changes_nothing(tenant_admin_client, editor, tenant_scope):
    original_flow = get_call_flow(tenant_scope)
    for index in range(5):
        editor = tenant_admin_client.submit_form(editor, _action=f"open:steps.{index}")
    assert "is saved" in tenant_admin_client.submit_form(editor).get_text()
    assert get_call_flow(tenant_scope) == original_flow


def test_a_step_shows_only_its_types_settings_and_drops_the_rest(tenant_admin_client, editor, tenant_scope):
    page = tenant_admin_client.submit_form(editor, _action="open:steps.2")
    assert page.get_texts("#step label") == [
        "Type",
        "Step name",
        "AI voice agent",
        "Record conversation",
        "Completed",
        "Failed",
    ]
    page = tenant_admin_client.submit_form(page, {"steps.2.type": "extension"}, _action="redraw:steps.2.type")
    tenant_admin_client.submit_form(page, {"steps.2.extension": "202"})
    assert get_call_flow(tenant_scope).steps[2].model_dump(exclude_defaults=True) == {
        "name": "Desk",
        "type": "extension",
        "extension": "202",
    }


def test_links_survive_a_name_conflict_a_rename_and_a_new_start_step(
    tenant_admin_client, editor, tenant_scope
):
    page = tenant_admin_client.submit_form(
        tenant_admin_client.submit_form(editor, _action="open:steps.1"), {"steps.1.name": "Wait"}
    )
    assert "Another step has this name" in page.get_text("#problems")
    page = tenant_admin_client.submit_form(
        tenant_admin_client.submit_form(page, _action="open:steps.1"),
        {"steps.1.name": "0"},
        _action="start:steps.1",
    )
    assert page.get_texts(".unreachable .flow-name") == ["Hours"]
    tenant_admin_client.submit_form(page)
    first_step = get_call_flow(tenant_scope).steps[0]
    assert first_step.name == "0"
    assert [option.next for option in first_step.keys] == ["Desk", "Wait", "0"]
    assert get_call_flow(tenant_scope).find_step("Hours").open == "0"


def test_removing_a_step_lists_the_exits_that_led_to_it(tenant_admin_client, editor, tenant_scope):
    page = tenant_admin_client.submit_form(editor, _action="drop:steps.3")
    assert "Wait is removed. These exits now lead to no step: Menu › 2, Desk › Failed." in page.get_text()
    tenant_admin_client.submit_form(page)
    assert get_call_flow(tenant_scope).find_step("Desk").failed == ""
    assert get_call_flow(tenant_scope).find_step("Hours").closed == "Message"


def test_failed_save_preserves_user_input_and_marks_each_invalid_step(tenant_admin_client, editor):
    page = tenant_admin_client.submit_form(
        editor, {"steps.0.holidays": "Christmas", "steps.1.attempts": "99"}, _action="open:steps.4"
    )
    page = tenant_admin_client.submit_form(page, name="Typed")
    assert page.status == 422
    assert page.get_form_values()["name"] == ["Typed"]
    assert page.get_form_values()["steps.0.holidays"] == ["Christmas"]
    assert "such as 2027-12-25" in page.get_field_error("steps.0.holidays")
    assert "Menu › Attempts" in page.get_text("#problems")
    page = tenant_admin_client.submit_form(page, {"steps.0.holidays": ""}, _action="open:steps.1")
    assert page.get_texts(".invalid .flow-name") == ["Menu"]
    assert page.get_field_error("steps.1.attempts")


def test_a_new_step_needs_a_type(tenant_admin_client, editor):
    assert (
        tenant_admin_client.submit_form(
            tenant_admin_client.submit_form(editor, _action="grow:steps")
        ).get_field_error("steps.5.type")
        == "Choose one."
    )


def test_loop_without_a_wait_is_rejected(tenant_admin_client, editor):
    page = tenant_admin_client.submit_form(editor, {"steps.0.closed": "3", "steps.3.unanswered": "0"})
    assert "Hours → Wait → Hours with no wait" in page.get_text("#problems")


@pytest.mark.parametrize(
    "action",
    ["open:steps.x", "start:steps.9", "drop:steps.9", "grow:steps.9.next", "up:steps.1", "remove:steps.1"],
)
def test_action_on_an_unknown_step_is_rejected(tenant_admin_client, editor, action):
    assert tenant_admin_client.submit_form(editor, _action=action).status == 400


EXITS_STRATEGY = st.lists(st.none() | st.integers(0, 29), max_size=5)


@given(st.lists(EXITS_STRATEGY, min_size=1, max_size=30))
def test_any_flow_is_drawn_with_every_exit_and_no_overlap(steps):
    steps = [[target and target % len(steps) for target in targets] for targets in steps]
    diagram = call_flow_layout.lay_out_diagram(
        [
            call_flow_layout.StepCard(
                "A", "menu", "", [call_flow_layout.CardExit("Open", target) for target in targets]
            )
            for targets in steps
        ]
    )
    reachable = {0}
    for _ in steps:
        reachable |= {target for index in reachable for target in steps[index] if target is not None}
    for index, card in enumerate(diagram.cards):
        assert card.is_reachable == (index in reachable)
        assert len(card.notes) + len(card.ports) == len(card.exits)
        assert card.node.width / 2 <= card.node.x <= diagram.width - card.node.width / 2
        assert all(diagram.cards[port.target_index].node.y > card.node.y + card.height for port in card.ports)
    for left, right in combinations(diagram.cards, 2):
        assert (
            left.node.y != right.node.y
            or abs(left.node.x - right.node.x) > (left.node.width + right.node.width) / 2
        )

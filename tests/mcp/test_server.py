"""The SDK's real client talks to a whole `mcp serve` process, on the demo."""

from contextlib import contextmanager
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import ElicitResult

from clusterctl.context import Choices
from clusterctl.errors import Refused
from clusterctl.mcp.proposals import Proposals
from clusterctl.mcp.reading import reading_commands
from tests.harness import PROGRAM

pytestmark = pytest.mark.simulated_slurm


class Assistant:
    def __init__(self):
        self.questions = []
        self.reply = ElicitResult(action="accept", content={"confirm": True})

    async def elicit(self, _context, parameters):
        self.questions.append(parameters.message)
        return self.reply

    def result(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def __call__(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def refusal(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error, result.content
        return result.content[0].text


@contextmanager
def connected(demo, *, mode="auto", can_ask=True):
    assistant = Assistant()
    server = StdioServerParameters(
        command=PROGRAM[0],
        args=[*PROGRAM[1:], "mcp", "serve", "--set", "safety.protectedHosts=[exe0016]"],
        env=demo.environment | {"CLUSTERCTL_NODES": "exe1"},
    )
    client = Client(server, mode=mode, elicitation_callback=assistant.elicit if can_ask else None)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        assistant.portal, assistant.client = portal, client
        yield assistant


def drained(demo):
    return demo("slurm", "node", "list", "-o", "json").by_node("reason")


def test_an_assistant_reads_and_does_nothing_else(demo, cluster):
    with connected(demo) as assistant:
        assert assistant("select_nodes", nodes="@rack:R01") == {
            "nodes": "exe[0001-0008]",
            "count": 8,
        }
        assert "R02" in str(assistant("describe_nodes", nodes="exe9")["result"])
        status = assistant("run_command", command="bmc status", arguments={"nodes": "exe[1-2]"})
        assert [row["state"] for row in status["result"]] == ["On", "On"]
        assert len(assistant("run_command", command="node list")["result"]) == 16
        offered = {each["command"] for each in assistant("list_commands")["commands"]}
        assert {"slurm job list", "status"} <= offered
        for command, arguments, why in [
            ("bmc power off", {"nodes": "exe1"}, "more than read"),
            ("exec", {"nodes": "exe1", "command": ["true"]}, "more than read"),
            ("demo", {}, "more than read"),
            ("import csv", {"file": "racks.csv"}, "more than read"),
            ("config use-context", {"name": "demo"}, "more than read"),
            ("slurm account limits", {"account": "a", "max_jobs": "1"}, "would change"),
            ("secrets check", {"decrypt": True}, "not offered"),
            ("config view", {}, "may show secrets"),
            ("dhcp config", {}, "may show secrets"),
            ("doctor", {}, "may show secrets"),
            ("hostkey list", {}, "may show secrets"),
            ("bmc redfish get", {"nodes": "exe1", "path": "Managers"}, "may show secrets"),
            ("node list", {"set": "ssh.binary=false"}, "not offered"),
            ("node hw", {"nodes": cluster.slurm.machine.address}, "not in the inventory"),
            ("history", {"limit": "many"}, "limit: Expected"),
            ("slurm node nodeset", {}, "needs state"),
        ]:
            assert why in assistant.refusal("run_command", command=command, arguments=arguments)
    assert all(machine.powered for machine in cluster.machines)


def test_every_offered_command_answers_without_a_change_or_the_password(demo, cluster):
    values = {"nodes": "exe1", "kind": "Site", "state": "idle"}
    with connected(demo) as assistant:
        for offer in assistant("list_commands")["commands"]:
            wanted = {*offer["required"], *{"nodes"} & set(offer["arguments"])}
            arguments = {key: values[key] for key in wanted}
            result = assistant.result("run_command", command=offer["command"], arguments=arguments)
            assert cluster.password not in str(result)
            # The SDK gives no reason for an exception that nobody expected.
            assert result.content[0].text != "Error executing tool run_command", offer["command"]
    assert demo("history", "-o", "json").json() == []
    assert all(machine.powered for machine in cluster.machines)


def test_what_the_administrator_typed_is_withheld(demo):
    demo("exec", "-n", "exe1", "--", "sh", "-c", "echo hunter2; echo hunter2 >&2; exit 1")
    failing = ("--", "sh", "-c", "echo hunter2 >&2; exit 1")
    rolled = demo("rollout", "exec", "-n", "exe2", "--reason", "test", "-y", *failing)
    assert rolled.code == 1, rolled.err
    (rollout,) = demo("rollout", "status", "-o", "json").json()
    with connected(demo) as assistant:
        for command, arguments, node in [
            ("history", {}, "exe0001"),
            ("history show", {"run": 1}, "exe0001"),
            ("history show", {"run": 2}, "exe0002"),
            ("rollout status", {}, "exe0002"),
            ("rollout status", {"id": rollout["id"]}, "exe0002"),
        ]:
            answer = str(assistant("run_command", command=command, arguments=arguments))
            assert node in answer
            assert "hunter2" not in answer


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_plan_is_applied_once_and_only_when_the_person_agrees(demo, mode):
    with connected(demo, mode=mode) as assistant:
        assert "protected" in assistant.refusal("plan_drain", nodes="exe16", reason="fan")
        for reply in (
            ElicitResult(action="decline"),
            ElicitResult(action="accept", content={"confirm": False}),
        ):
            plan, assistant.reply = assistant("plan_drain", nodes="exe1", reason="fan"), reply
            assert "not confirmed" in assistant.refusal("apply_plan", plan_id=plan["planId"])
        assert drained(demo)["exe0001"] is None

        assistant.reply = ElicitResult(action="accept", content={"confirm": True})
        plan = assistant("plan_drain", nodes="exe1", reason="fan")
        assert assistant("apply_plan", plan_id=plan["planId"])["exitCode"] == 0
        assert "drain: fan\nNodes:   exe0001" in assistant.questions[-1]
        assert "no such plan" in assistant.refusal("apply_plan", plan_id=plan["planId"])
    assert drained(demo)["exe0001"] == "fan"
    (entry,) = demo("history", "-o", "json").json()
    assert (entry["command"], entry["action"]) == ("mcp slurm node drain", "drain: fan")


def test_the_gate_judges_the_answer_and_what_it_was_given_for(demo):
    with connected(demo) as assistant:
        for count, code in ((8, None), (9, 0)):
            assistant.reply = ElicitResult(action="accept", content={"count": count})
            plan = assistant("plan_drain", nodes="exe[1-9]", reason="fan")
            applied = assistant.result("apply_plan", plan_id=plan["planId"]).structured_content
            assert (applied or {}).get("exitCode") == code

        plan = assistant("plan_resume", nodes="exe1")
        demo("slurm", "node", "drain", "smoke", "-n", "exe1", "--replace-reason", "-y")
        assistant.reply = ElicitResult(action="accept", content={"confirm": True})
        assert "have changed" in assistant.refusal("apply_plan", plan_id=plan["planId"])
    assert drained(demo)["exe0001"] == "smoke"


def test_a_client_that_cannot_ask_changes_nothing(demo):
    with connected(demo, can_ask=False) as assistant:
        plan = assistant("plan_drain", nodes="exe1", reason="fan")
        with pytest.raises(MCPError, match="elicitation"):
            assistant("apply_plan", plan_id=plan["planId"], reply={"confirm": True})
    assert drained(demo)["exe0001"] is None


def test_a_plan_expires(cluster, monkeypatch):
    for name, value in cluster.environment().items():
        monkeypatch.setenv(name, value)
    times = iter([0, 60, 3600])
    proposals = Proposals(Choices(), lambda: next(times))
    plan_id = proposals.plan("slurm node drain", "exe1", "fan")["planId"]
    assert proposals.find(plan_id).nodes == "exe0001"
    with pytest.raises(Refused, match="expired"):
        proposals.take(plan_id)


@pytest.mark.parametrize("option", ["--force", "--yes"])
def test_the_server_takes_no_consent_in_advance(clusterctl, option):
    result = clusterctl("mcp", "serve", option)
    assert (result.code, f"does not take {option}" in result.err) == (2, True)


def test_no_command_is_offered_by_oversight():
    judged = Path(__file__).with_name("offered.txt").read_text().splitlines()
    assert set(reading_commands()) - set(judged) == set(), (
        "An assistant could run this. If it only looks at the cluster, add it to offered.txt;"
        " otherwise mark it @in_person."
    )

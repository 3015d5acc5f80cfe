"""`bmc ping`, `identify`, `web` and `console`."""

import os
import signal
import subprocess
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from clusterctl.commands.marks import in_person
from clusterctl.commands.parameters import Ipmi, Nodes
from clusterctl.context import Context
from clusterctl.errors import Failed, TargetError, Unreachable, UsageError
from clusterctl.nodeset import fold
from clusterctl.output.report import Report
from clusterctl.runs.fanout import Attempt
from clusterctl.runs.outcome import per_node
from clusterctl.runs.plan import Plan, Work

if TYPE_CHECKING:
    from clusterctl.bmc.driver import Driver
    from clusterctl.runs.run import Run


def ping(ctx: Context, nodes: Nodes = None) -> Report:
    """Show which BMCs answer, and on which transports. No credential is sent.

    Example: clusterctl bmc ping -n @all
    """
    selected = ctx.select(nodes)
    targets, ask = ctx.bmc_network.without_logins(selected), ctx.bmc_network.pinger()

    def step(attempt: Attempt) -> None:
        target, problems = targets[attempt.node], []
        attempt.details["bmc"] = target.host
        for transport in target.order:
            try:
                ask(target, transport)
                attempt.details[transport] = True
            except TargetError as error:
                # A transport that could not be asked is not known to be down.
                attempt.details[transport] = False if isinstance(error, Unreachable) else None
                problems.append(f"{transport}: {error}")
        if len(problems) == len(target.order):
            raise Unreachable("; ".join(problems))

    def act(run: "Run") -> None:
        run.each(selected, step, limit=ctx.settings.bmc.redfish.max_concurrent)

    return ctx.read(selected, Work(act, per_node("bmc", "redfish", "ipmi")))


def identify(
    ctx: Context, light: Literal["on", "off"], nodes: Nodes = None, *, ipmi: Ipmi = False
) -> Plan:
    """Switch the light that shows a machine in its rack.

    Example: clusterctl bmc identify on -n exe0001
    """

    def prepare(admitted: Sequence[str]) -> Work:
        bmcs = ctx.bmc_network.of(admitted, "ipmi" if ipmi else None)

        def step(attempt: Attempt) -> None:
            bmcs.using(attempt, lambda bmc: bmc.identify(lit=light == "on"))
            attempt.details["light"] = light

        return Work(lambda run: bmcs.each(run, step), per_node("light"))

    return Plan(f"switch the identify light {light}", ctx.select(nodes), prepare)


@in_person
def web(ctx: Context, nodes: Nodes = None) -> Report:
    """Open a BMC's web page in the browser. With --dry-run, only print its address.

    Example: clusterctl bmc web exe0001
    """
    from clusterctl.bmc.targets import url_host

    node, redfish = _one_node(ctx, nodes), ctx.settings.bmc.redfish
    host = url_host(ctx.bmc_network.without_logins([node])[node].host)
    url = f"https://{host}" + f":{redfish.port}" * (redfish.port != 443) + "/"
    note = f"The BMCs are behind {redfish.via}: the browser needs a tunnel." * bool(redfish.via)
    if not ctx.consent.dry_run and not _browse(url, ctx.settings.workstation.browser):
        note = "No browser was found; set workstation.browser."
    return Report({"node": node, "url": url}, text=lambda: f"{url}\n", summary=note)


def _browse(url: str, browser: str | None) -> bool:
    import webbrowser

    if not browser:
        return webbrowser.open(url)
    # The browser outlives this command, and must not hold its pipes open.
    silent = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
    os.posix_spawnp(browser, [browser, url], os.environ, file_actions=silent, setpgroup=0)
    return True


@in_person
def console(ctx: Context, nodes: Nodes = None) -> Report:
    """Attach to a machine's serial console over IPMI. Leave it with Enter, & and a dot.

    Example: clusterctl bmc console exe0001
    """
    from clusterctl.bmc.ipmi.driver import IpmiDriver

    node, via = _one_node(ctx, nodes), ctx.settings.bmc.ipmi.via
    bmcs = ctx.bmc_network.of([node], "ipmi")
    if ctx.consent.dry_run:
        return Report([], text=lambda: "", summary=f"Dry run: {bmcs.targets[node].host}")
    argv: list[str] = []

    def log_in(bmc: "Driver") -> None:
        assert isinstance(bmc, IpmiDriver)
        argv.extend(bmc.console())

    login = ctx.read([node], Work(lambda run: bmcs.each(run, lambda a: bmcs.using(a, log_in))))
    if not argv:
        return login
    code = ctx.ssh.interactive(ctx.ssh.role(via), argv, tty=True) if via else _attach(argv)
    if code:
        raise Failed(f"the console of {node} ended with {code}")
    return Report([], text=lambda: "")


def _attach(argv: Sequence[str]) -> int:
    with subprocess.Popen(argv) as tool:
        try:
            return tool.wait()
        except KeyboardInterrupt:
            # This is the signal on which ipmitool closes its session.
            tool.send_signal(signal.SIGINT)
            raise


def _one_node(ctx: Context, nodes: str | None) -> str:
    selected = ctx.select(nodes)
    if len(selected) > 1:
        raise UsageError(f"name one node, not {fold(selected)}")
    return selected[0]

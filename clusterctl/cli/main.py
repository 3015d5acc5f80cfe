"""The `clusterctl` program."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NoReturn


def main() -> NoReturn:
    # Collecting during imports, and tearing down afterwards, would be a third of a short command.
    gc.set_threshold(100_000)
    try:
        _prepare_process()
        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        code = 130
    with suppress(OSError):
        sys.stdout.flush()
    from clusterctl.storage import abandon_drafts

    abandon_drafts()
    os._exit(code)


def _prepare_process() -> None:
    import resource

    # The journal or a connection would otherwise get the number of a closed stream.
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    # A closed terminal or a kill must account for every node, as Ctrl-C does.
    for ending, handler in (
        (signal.SIGTERM, signal.default_int_handler),
        (signal.SIGHUP, _hang_up),
    ):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, handler)
    with suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _hang_up(*_: object) -> NoReturn:
    """The shell and the kernel each send one, and the second must not cut the tidying short."""
    signal.signal(signal.SIGHUP, lambda *_: None)
    raise KeyboardInterrupt


def run(argv: Sequence[str]) -> int:
    from clusterctl.cli.terminal import Terminal
    from clusterctl.errors import ClusterctlError, ConfigError, ExitCode, reason

    try:
        return _run(argv)
    except ClusterctlError as error:
        Terminal().warn(str(error) if isinstance(error, ConfigError) else f"clusterctl: {error}")
        return error.exit_code
    except OSError as error:
        Terminal().warn(": ".join(filter(None, ("clusterctl", error.filename, reason(error)))))
        return ExitCode.REFUSED


def _run(argv: Sequence[str]) -> int:
    from clusterctl.cli.parser import Help, parse
    from clusterctl.cli.terminal import Terminal
    from clusterctl.context import Context
    from clusterctl.errors import ExitCode, UsageError, reason
    from clusterctl.output.formats import FOR_PEOPLE, formatter

    if argv and argv[0] == "__complete":
        from clusterctl.cli.completion import answer

        Terminal().write(answer(*argv[1:3]))
        return 0
    invocation = parse(argv)
    if isinstance(invocation, Help):
        from clusterctl.cli.help import help_text

        Terminal().write(help_text(invocation.name))
        return 0
    options = invocation.options
    formatted = formatter(options.output)
    terminal = Terminal(
        live=options.output in FOR_PEOPLE,
        quiet=options.quiet,
        verbose=options.verbose,
        progress=options.progress,
    )
    with closing(Context(options.choices(), options.consent(), terminal)) as ctx:
        result = invocation.call(ctx)
        report = ctx.run(result)
        if report.again:
            from clusterctl.cli.watch import watch

            return watch(report, formatted, terminal)
        try:
            terminal.write(formatted(report))
        except (UsageError, OSError) as error:
            if report is result or options.dry_run:
                raise
            # The work is done and cannot be asked for again. Exit code 2 would say that it is not.
            terminal.warn(f"clusterctl: the result could not be printed: {reason(error)}")
            terminal.write(formatter("json")(report), error=True)
            return max(report.exit_code, ExitCode.FAILED)
        finally:
            if report.summary:
                terminal.note(report.summary)
    return report.exit_code

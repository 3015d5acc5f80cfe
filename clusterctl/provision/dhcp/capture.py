"""Watches DHCP traffic with tcpdump."""

from collections.abc import Sequence

_PORTS = "udp and (port 67 or port 68)"


def capture_argv(interface: str, macs: Sequence[str], seconds: float, count: int) -> list[str]:
    stop = ["-c", str(count)] if count else []
    tcpdump = ["tcpdump", "-l", "-n", "-v", "--immediate-mode", "-i", interface or "any", *stop]
    return ["timeout", "--preserve-status", f"{seconds:f}", *tcpdump, _filter(macs)]


def _filter(macs: Sequence[str]) -> str:
    """Matches the client's address inside the packet, which survives a relay."""
    digits = [mac.replace(":", "") for mac in macs]
    clients = " or ".join(f"(udp[36:4]=0x{d[:8]} and udp[40:2]=0x{d[8:]})" for d in digits)
    return f"{_PORTS} and ({clients})" if clients else _PORTS

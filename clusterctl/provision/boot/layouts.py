"""How each kind of boot server finds a node's script."""

import ipaddress
import posixpath
from abc import ABC, abstractmethod
from urllib.parse import quote

from clusterctl.config.model.services import Http, Pxesrv, Tftp
from clusterctl.provision.addresses import Addresses, Gap
from clusterctl.provision.boot.directory import MARK, Content, Entry, Link
from clusterctl.provision.boot.rules import Choice

_DISK = "disk"
# UEFI goes on to its next boot option when iPXE fails. Not every BIOS does.
_FROM_DISK = f"""#!ipxe
{MARK}{_DISK}
iseq ${{platform}} efi && exit 1 ||
sanboot --no-describe --drive 0x80 || exit 1
""".encode()


class Layout(ABC):
    service: str
    role: str
    directory: str
    """Where the nodes' entries are."""
    scripts: str
    """Where a relative boot path starts."""
    roots: tuple[str, ...]
    """A boot path must lie below one of these."""
    log_path: str
    entry_name: str
    """A regular expression for the start of any node's entry."""
    has_scripts = False
    disarmed: Content = None

    @abstractmethod
    def names(self, node: str, addresses: Addresses) -> tuple[str, ...]:
        """The node's entries, in the order in which the server looks for them."""

    @abstractmethod
    def armed(self, names: tuple[str, ...], choice: Choice) -> dict[str, Content]: ...

    def removes_itself(self, names: tuple[str, ...], name: str) -> bool:
        return False

    def log_words(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """What the server logs when the node fetches its script."""
        return names

    def boots(self, name: str, entry: Entry) -> str:
        """The path that an entry leads to. Empty for the disk."""
        if entry.kind == "script":
            return "" if entry.value == _DISK else entry.value
        return posixpath.normpath(posixpath.join(self.directory, entry.value or name))


class PxesrvLinks(Layout):
    service = "pxesrv"
    entry_name = r"([0-9]+\.){3}[0-9]+|[0-9a-f]*:[0-9a-f]*:"

    def __init__(self, settings: Pxesrv) -> None:
        self.role, self.log_path = settings.role, settings.log_path
        self.directory, self.scripts = settings.root, settings.boot_path
        self.roots = tuple(filter(None, (settings.root, settings.boot_path, settings.repo_path)))
        self._suffix = settings.static_suffix

    def names(self, node: str, addresses: Addresses) -> tuple[str, ...]:
        address = addresses.address(node)
        return (address, address + self._suffix) if self._suffix else (address,)

    def armed(self, names: tuple[str, ...], choice: Choice) -> dict[str, Content]:
        if not choice.persistent:
            return {names[0]: Link(choice.path)}
        if not self._suffix:
            raise Gap("a persistent link needs services.pxesrv.staticSuffix, which is not set")
        return {names[0]: None, names[1]: Link(choice.path)}

    def removes_itself(self, names: tuple[str, ...], name: str) -> bool:
        return name == names[0]

    def log_words(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return names[:1]


class GrubLinks(Layout):
    service = "tftp"
    entry_name = r"grub\.cfg-[0-9A-F]{8}"

    def __init__(self, settings: Tftp) -> None:
        self.role, self.log_path = settings.role, settings.log_path
        self.directory = self.scripts = posixpath.join(settings.root, settings.grub_path)
        self.roots = (settings.root, self.directory)

    def names(self, node: str, addresses: Addresses) -> tuple[str, ...]:
        address = ipaddress.ip_address(addresses.address(node))
        if address.version != 4:
            raise Gap("GRUB links are named after an IPv4 address, and it has none")
        return (f"grub.cfg-{int(address):08X}",)

    def armed(self, names: tuple[str, ...], choice: Choice) -> dict[str, Content]:
        # Relative, because a TFTP server usually runs in a chroot.
        return {names[0]: Link(posixpath.relpath(choice.path, self.directory))}


class IpxeScripts(Layout):
    service = "http"
    entry_name = r"([0-9a-f]{2}-){5}[0-9a-f]{2}\.ipxe"
    has_scripts = True
    disarmed = _FROM_DISK

    def __init__(self, settings: Http) -> None:
        self.role, self.log_path = settings.role, settings.log_path
        self.directory = posixpath.normpath(posixpath.join(settings.root, settings.ipxe_path))
        self.scripts = settings.root or posixpath.dirname(self.directory)
        self.roots = (self.scripts,)
        self._base_url = settings.base_url.rstrip("/") if settings.root else ""

    def names(self, node: str, addresses: Addresses) -> tuple[str, ...]:
        return tuple(f"{mac.replace(':', '-')}.ipxe" for mac in addresses.macs(node))

    def armed(self, names: tuple[str, ...], choice: Choice) -> dict[str, Content]:
        # A chain, unlike a link, lets the boot script find its kernel by a relative URL.
        script = f"#!ipxe\n{MARK}{choice.path}\nchain {self._url(choice.path)}\n"
        return dict.fromkeys(names, script.encode())

    def _url(self, path: str) -> str:
        if self._base_url:
            return f"{self._base_url}/{quote(posixpath.relpath(path, self.scripts))}"
        return f"./{quote(posixpath.relpath(path, self.directory))}".replace("./../", "../", 1)

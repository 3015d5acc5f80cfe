"""The site's SSH settings in ssh_config's words, so that both transports get the same ones."""

import glob
import hashlib
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from clusterctl import storage
from clusterctl.config.model.ssh import Role, Ssh
from clusterctl.errors import ConfigError
from clusterctl.ssh.route import SharedMaster

_STRUCTURE = ("host", "match", "include")
_OTHER_TRUST = {
    "GlobalKnownHostsFile": "/dev/null",
    "NoHostAuthenticationForLocalhost": "no",
    "UpdateHostKeys": "no",
    "CheckHostIP": "no",
    "VerifyHostKeyDNS": "no",
}
# Not every ssh knows these, so they are only switched off where somebody has named them.
_RARE_TRUST = {"KnownHostsCommand": "none", "GSSAPIKeyExchange": "no"}
_LEGACY = {
    "KexAlgorithms": "+diffie-hellman-group-exchange-sha1,diffie-hellman-group14-sha1,"
    "diffie-hellman-group1-sha1",
    "HostKeyAlgorithms": "+ssh-rsa",
    "PubkeyAcceptedKeyTypes": "+ssh-rsa",
    "Ciphers": "+aes128-cbc,aes256-cbc",
    "MACs": "+hmac-sha1",
}


def trust(file: str, *, strict: bool, named: Collection[str]) -> dict[str, str]:
    """What makes `file`, if there is one, the only thing that vouches for a host."""
    options = {"StrictHostKeyChecking": "yes" if strict else "accept-new"}
    if not file:
        return options
    rare = {key: value for key, value in _RARE_TRUST.items() if key.lower() in named}
    return options | {"UserKnownHostsFile": quoted_path(file)} | _OTHER_TRUST | rare


def overruled(options: Mapping[str, str], settings: Ssh) -> list[str]:
    """The keys of an `options` table that would undo the site's trust settings."""
    ours = trust(settings.known_hosts_file, strict=True, named=[key.lower() for key in options])
    return [key for key in options if key.lower() in map(str.lower, ours)]


def site_options(settings: Ssh, named: Collection[str]) -> list[tuple[str, str]]:
    strict = settings.strict_host_key_checking
    return [
        *trust(settings.known_hosts_file, strict=strict, named=named).items(),
        *_checked(settings.options, settings),
        *_legacy_key_types(settings.legacy_key_types),
    ]


def config_text(settings: Ssh, named: Collection[str]) -> str:
    """ssh takes the first value that it reads, so the administrator's own files come last."""
    options = [
        *site_options(settings, named),
        ("ConnectTimeout", math.ceil(settings.connect_timeout.seconds)),
        ("ServerAliveInterval", math.ceil(settings.server_alive_interval.seconds)),
        ("ServerAliveCountMax", settings.server_alive_count_max),
        *(("SendEnv", _word("ssh.sendEnv", name, r"[\w*?]+")) for name in settings.send_env),
        *(("Include", _quoted(glob.escape(p))) for p in settings.include if os.path.exists(p)),
        # ssh would look in the passwd entry's home, and the other transport in $HOME.
        ("UserKnownHostsFile", " ".join(map(quoted_path, _default_key_files()))),
    ]
    return "".join(f"{key} {value}\n" for key, value in options)


def _default_key_files() -> list[str]:
    return [os.path.expanduser(f"~/.ssh/{name}") for name in ("known_hosts", "known_hosts2")]


def role_options(role: Role, settings: Ssh) -> list[tuple[str, str]]:
    return [
        *_checked(role.options, settings),
        *(_LEGACY.items() if role.legacy_algorithms else ()),
        *([("ForwardAgent", "yes")] if role.forward_agent else ()),
        *([("ForwardX11", "yes")] if role.forward_x11 else ()),
    ]


def sharing(settings: Ssh, name: str) -> dict[str, str]:
    """For a role with `controlMaster`."""
    path = settings.control_path
    return {
        "ControlMaster": "auto",
        "ControlPath": _quoted(path) if path else quoted_path(f"{_directory()}/{name[:12]}"),
        "ControlPersist": str(math.ceil(settings.control_persist.seconds) or "no"),
    }


def control_options(master: SharedMaster) -> dict[str, str]:
    path = quoted_path(master.path)
    return {"ControlMaster": "auto", "ControlPath": path, "ControlPersist": master.persist}


def _checked(options: Mapping[str, str], settings: Ssh) -> Iterator[tuple[str, str]]:
    ignored = overruled(options, settings)
    for key, value in options.items():
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*", key) or key.lower() in _STRUCTURE:
            raise ConfigError(f'"{key}" cannot be an ssh option; blocks belong in ssh.include')
        if not value.strip() or not value.isprintable():
            raise ConfigError(f"the ssh option {key} needs a value of one line")
        if key not in ignored:
            yield key, value


def _legacy_key_types(setting: bool | str | tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if setting:
        listed = "ssh-rsa" if setting is True else setting
        joined = listed if isinstance(listed, str) else ",".join(listed)
        kinds = _word("ssh.legacyKeyTypes", joined.removeprefix("+"), r"\w[\w@.,-]*")
        yield from ((key, f"+{kinds}") for key in ("HostKeyAlgorithms", "PubkeyAcceptedKeyTypes"))


def _word(setting: str, text: str, pattern: str) -> str:
    if not re.fullmatch(pattern, text):
        raise ConfigError(f"{setting}: {text!r} is not a name that ssh takes there")
    return text


def quoted_path(path: str) -> str:
    """For an option in which ssh expands `%h` and `${VAR}`."""
    if "${" in path:
        raise ConfigError(f"ssh would take part of {path!r} for a variable; rename it")
    return _quoted(path.replace("%", "%%"))


def _quoted(text: str) -> str:
    if re.search(r'["\\\x00-\x1f]', text):
        raise ConfigError(f"ssh cannot be given {text!r}: it has a quote or a control character")
    return f'"{text}"'


def _directory() -> Path:
    return storage.private_dir(storage.runtime_dir())


def stored(name: str, text: str) -> str:
    """A file with this text. It outlives the command, as a tunnel's ssh does."""
    content = os.fsencode(text)
    name = f"{name}-{hashlib.sha256(content).hexdigest()[:16]}"
    try:
        path = _directory() / name
        if not path.exists() or path.read_bytes() != content:
            storage.replace_file(path, content, durable=False)
    except OSError:
        import tempfile

        # A full or read-only home must not stop the command that would mend it.
        path = Path(tempfile.mkdtemp(prefix="clusterctl-")) / name
        path.write_bytes(content)
    return str(path)

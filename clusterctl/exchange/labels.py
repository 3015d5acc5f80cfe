"""What the heading of a column, or the name of a variable, says about its values."""

import re
import unicodedata
from functools import cache

from clusterctl.errors import UsageError
from clusterctl.nodes.identifiers import mac_address
from clusterctl.nodeset import ip_address, is_host

NOTHING = ("", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "n/a", "na", "none", "tbd")
"""What people write for no value."""

_SPELLINGS = {
    "rack": "rack|rack(name|id|no|nr|number)|cabinet",
    "level": "level|r?u|(rack)?unit|racku|(rack|u)?position",
    "address": "ip(v4)?(addr|address|adresse)?|addr|address|adresseip",
    "bmcAddress": "(bmc|ipmi|idrac|ilo)(ip)?(addr|address|adresse|host|hostname)?",
    "macs": "(macs?|mac(addr|address|addresses|adresse)|adressemac|hwaddr|ether)[0-9]?",
    "cid": "cid|asset(tag|id|no|number)",
    "bootPath": "bootpath",
}
_FIELDS = re.compile("|".join(f"(?P<{field}>{words})" for field, words in _SPELLINGS.items()))
_SECRET = re.compile(
    r"pass(w|phrase|$|[^a-z])|pwd|secret|token|credential|community|vault|(key|pw)($|[^a-z])"
    r"|kennwort|de.?passe|contrase|wachtwoord|senha|has[lł]o|пароль|密码|パスワード",
    re.IGNORECASE,
)
_LOGIN_IN_A_URL = re.compile(r"://[^/@:\s]*:[^/@\s]+@")
# What a spreadsheet makes of 1-2: 2-Jan, 01. Feb, 1/2/2026, 2026-01-02.
_DATE = re.compile(r"\d+[-.] ?[^\W\d]{3,5}\.?|[^\W\d]{3}-\d\d|\d+[-./]\d+[-./]\d+|\d+月\d+日")


def squeezed(label: str) -> str:
    """What "BMC IP", bmc_ip and bmcIp have in common."""
    return re.sub(r"[\W_]+", "", label.lower())


@cache
def field_called(label: str) -> str | None:
    """The field of a node entry that a column or a variable stands for."""
    found = _FIELDS.fullmatch(squeezed(label))
    return found.lastgroup if found else None


def may_be_secret(label: str, text: str = "") -> bool:
    return bool(_SECRET.search(label) or _LOGIN_IN_A_URL.search(text))


def fits(field: str, text: str) -> bool:
    """Whether a text looks like a value of the field."""
    if text.lower() in NOTHING:
        return True
    if field == "address":
        return bool(ip_address(text))
    if field == "bmcAddress":
        return is_host(text) and not text.isalpha()
    return field != "level" or any(map(str.isdigit, text))


def field_value(field: str, text: str) -> str:
    """The value, unless a spreadsheet has made something else of it."""
    if field in ("address", "bmcAddress") and re.fullmatch(r"[0-9]{10,12}|[0-9.,]+E\+\d+", text):
        raise UsageError(f'the address "{text}" became a number; format its column as text')
    return _level(text) if field == "level" else text


def _level(text: str) -> str:
    """A spreadsheet may write 3 as 3.0, and a broken formula as #REF!."""
    text = unicodedata.normalize("NFKC", text)
    if not fits("level", text) or text.startswith(("#", "Err:")):
        raise UsageError(f'"{text}" is not a height in a rack')
    if _DATE.fullmatch(text):
        raise UsageError(f'the height "{text}" became a date; format its column as text')
    number = re.fullmatch(r"[0-9]+([.,][0-9]+)?([eE]\+0[0-2])?", text)
    return text if not number or text.isdigit() else f"{float(text.replace(',', '.')):g}"


def macs_in(text: str) -> list[str]:
    """One cell may hold several addresses, or one with spaces between its digits."""
    if re.fullmatch(r"[0-9]{7,11}|[0-9][.,][0-9]+E\+\d+", text):
        raise UsageError(
            f'the MAC "{text}" became a number; format its column as text, or in YAML quote it'
        )
    found = []
    for part in filter(None, map(str.strip, re.split(r"[,;/|\n]", text))):
        words = part.split()
        whole = mac_address(":".join(words)) or mac_address("".join(words).replace("-", ""))
        found += [whole] if whole else [mac_address(word) or word for word in words]
    return found

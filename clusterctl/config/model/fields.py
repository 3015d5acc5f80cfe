"""The base of every section, and the field types that carry rules.

A field's description is the string below it. `make generate` carries both into schemas/.
"""

from typing import Annotated, Any

import msgspec

from clusterctl.duration import Duration


class Section(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


def rule(**keywords: object) -> msgspec.Meta:
    """JSON Schema keywords for a field. `x_path` is written `x-path`."""
    spelled = {key.replace("_", "-"): value for key, value in keywords.items()}
    return msgspec.Meta(extra_json_schema=spelled)


def matching(pattern: str, expected: str) -> msgspec.Meta:
    # Python's $ also matches before a final newline.
    return rule(pattern=f"^({pattern})$(?!\\n)", x_expected=expected)


def one_of(*keys: str) -> msgspec.Meta:
    """Exactly one of these keys must be set once all layers are merged."""
    return rule(x_one_of=list(keys))


AS_TYPED = rule(x_text=True)
NO_EFFECT = rule(x_no_effect=True)
NODE_SET = rule(x_node_set=True, x_expected="a node set")
VERBATIM = rule(x_verbatim=True)

AtLeastOne = Annotated[int, msgspec.Meta(ge=1)]
AtLeastZero = Annotated[int, msgspec.Meta(ge=0)]
Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]
Name = Annotated[str, msgspec.Meta(min_length=1)]
Text = Annotated[str, AS_TYPED]
NodeSet = Annotated[str, msgspec.Meta(min_length=1), NODE_SET]
Account = Annotated[str, matching(r"[A-Za-z0-9_][A-Za-z0-9_.@\\$-]*", "a user name")]
Host = Annotated[str, matching(r"[A-Za-z0-9_:][A-Za-z0-9_.:-]*", "a host name or an IP address")]
LocalPath = Annotated[str, rule(x_path="file")]
Program = Annotated[str, msgspec.Meta(min_length=1), rule(x_path="program")]
Argv = Annotated[tuple[Text, ...], msgspec.Meta(min_length=1), VERBATIM]
LocalArgv = Annotated[Argv, rule(x_path="argv")]
RoleName = Annotated[str, rule(x_refers="hosts")]
CredentialName = Annotated[str, rule(x_refers="credentials")]
Overrides = Annotated[dict[str, Any], rule(x_overrides=True)]


def typed(data: object, model: type[Any]) -> Any:
    """Validated data as an instance of `model`."""
    return msgspec.convert(data, model, dec_hook=lambda _, text: Duration(text))

"""Data as YAML that every reader takes for the same data."""

import io
import json
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from clusterctl.output.text import one_line

# YAML 1.1 readers take On for a boolean, and 52:54:00:12:34:56 for a number.
_MISREAD = re.compile(r"y|n|yes|no|on|off|=|<<|[-+.0-9][0-9a-fox_:.+-]*", re.IGNORECASE)
_ITEMS_AT_ONCE = 200


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        # In double quotes, the escapes that a stream writes for what it cannot encode are YAML's.
        needs_quotes = _MISREAD.fullmatch(text) or not text.isascii() or one_line(text) != text
        text = text.encode(errors="backslashreplace").decode()
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), '"' * bool(needs_quotes))


_Representer.add_representer(str, _Representer.represent_text)
_Representer.add_multi_representer(str, _Representer.represent_text)


def yaml_text(data: object) -> str:
    yaml = YAML(typ="safe")
    yaml.Representer = _Representer
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    # The library would leave direction marks as they are, so one of them has all text escaped.
    yaml.allow_unicode = json.dumps(data, ensure_ascii=False, default=str).isprintable()
    yaml.width = 2**20
    stream = io.StringIO()
    # The library holds a hundred times the text in memory, so a long list goes in parts.
    if isinstance(data, list) and data:
        for start in range(0, len(data), _ITEMS_AT_ONCE):
            yaml.dump(data[start : start + _ITEMS_AT_ONCE], stream)
    else:
        yaml.dump(data, stream)
    return stream.getvalue().removesuffix("...\n")

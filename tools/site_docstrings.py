"""Makes a docstring's `name: text` lines a list, which Markdown would run together."""

import re

import griffe


class ListArguments(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(
                r"^([a-z_]+(?:, [a-z_]+)*): ", r"- `\1`: ", obj.docstring.value, flags=re.M
            )

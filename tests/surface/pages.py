"""The reference pages, made from what the binary prints."""

import json
import re

GENERATED = "This page is [generated](../cli.md#the-reference-and-how-to-update-it)"


def commands(help_of):
    def sections(*words):
        text = help_of(*words)
        yield f"## {' '.join(['parlor', *words])}\n\n```text\n{text.rstrip()}\n```\n"
        listed = text.partition("\nCommands:\n")[2].split("\n\n")[0]
        for name in re.findall(r"(?m)^  (\S+)", listed):
            yield from sections(*words, name) if name != "help" else ()

    lead = f"{GENERATED} from `--help`. [The command line](../cli.md) shows them in use."
    return "\n".join([f"# Commands\n\n{lead}\n", *sections()])


def configuration(schema):
    sections = {}

    def section(title, lead, table):
        """A table that occurs in several places is described once. Gives its anchor."""
        keys = {key: it for key, it in table["properties"].items() if "description" in it}
        known = sections.setdefault(json.dumps(keys) if keys else title, {"title": title})
        if "text" not in known:
            rows = [row(title, key, it, table.get("required", [])) for key, it in keys.items()]
            head = "\n\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n" if rows else ""
            known["text"] = f"## {title}\n\n{lead}{head}" + "\n".join(rows) + "\n"
        return re.sub(r"[^\w -]", "", known["title"]).lower().replace(" ", "-")

    def row(title, key, schema, required):
        default = f"`{json.dumps(schema['default'])}`" if "default" in schema else ""
        parent = re.match(r"`\[+([^\]]*)", title)[1]
        cells = [f"`{key}`", value(f"{parent}.{key}", schema)]
        cells += ["Required" if key in required else default, schema["description"]]
        return f"| {' | '.join(cells)} |".replace("|  |", "| |")

    def value(path, schema):
        match schema:
            case {"title": unit}:
                return unit.capitalize()
            case {"anyOf": [{"enum": choices}, _]}:
                return "One of " + ", ".join(f"`{choice}`" for choice in choices)
            case {"items": {"anyOf": [{"enum": choices}, _]}}:
                return "List of " + ", ".join(f"`{choice}`" for choice in choices)
            case {"items": {"anyOf": [_, table]}}:
                anchor = section(f"`[[{path}]]`", schema["description"], table)
                return f"List of text or [tables](#{anchor})"
            case {"properties": _}:
                return f"[Table](#{section(f'`[{path}]`', schema['description'], schema)})"
            case {"type": "integer", "minimum": least, "maximum": most}:
                return f"{least:,} to {most:,}"
            case {"type": "integer", "minimum": least}:
                return f"{least} or more"
            case {"type": "object", "additionalProperties": _}:
                return "Table of text"
            case {"type": ["object", "string"]}:
                return "Table or text"
        plain = {"string": "Text", "array": "List of text", "number": "Amount", "object": "Table"}
        return (plain | {"boolean": "`true` or `false`"})[schema["type"]]

    for name, outer in schema["properties"].items():
        table = outer["additionalProperties"] or outer
        title = f"`[{name}]`" if table is outer else f"`[{name}.NAME]`"
        section(title, outer["description"], table)
        for kind in table.get("anyOf", [])[:-1]:
            word = kind["properties"]["kind"]["const"]
            section(f"{title} of kind `{word}`", kind["description"], kind)

    lead = (
        f"{GENERATED} from [the schema](parlor.schema.json). "
        "[Configuration](../configuration.md) says how values are written."
    )
    head = f"# The keys of parlor.toml\n\n{lead}\n"
    return "\n".join([head, *(it["text"] for it in sections.values())])

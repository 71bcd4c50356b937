"""Lists what a client written for one OpenAPI 3.0 document would trip over in another."""

from dataclasses import dataclass

CEILINGS = ("maximum", "maxLength", "maxItems", "maxProperties")
FLOORS = ("minimum", "minLength", "minItems", "minProperties")


def breaking_changes(old, new):
    return list(dict.fromkeys(Comparison(old, new).of_documents()))


@dataclass(frozen=True)
class Comparison:
    old: dict
    new: dict

    def of_documents(self):
        for path, operations in self.old["paths"].items():
            for method, was in operations.items():
                where = f"{method.upper()} {path}"
                if now := self.new["paths"].get(path, {}).get(method):
                    yield from self.of_operations(was, now, where)
                else:
                    yield f"{where}: removed"

    def of_operations(self, was, now, where):
        if any(way not in now.get("security", [{}]) for way in was.get("security", [{}])):
            yield f"{where}: a way to authenticate removed"
        yield from self.of_schemas(parameters(was), parameters(now), f"{where} parameters", True)
        before, after = was.get("requestBody", {}), now.get("requestBody", {})
        if after.get("required") and not before.get("required"):
            yield f"{where} body: now required"
        yield from self.of_contents(before, after, f"{where} body", True)
        for status, before in was["responses"].items():
            if status in now["responses"]:
                after = now["responses"][status]
                yield from self.of_contents(before, after, f"{where} {status}", False)
            elif status < "400":
                yield f"{where} {status}: removed"

    def of_contents(self, was, now, where, is_input):
        was, now = whole(was, self.old), whole(now, self.new)
        for kind, before in was.get("content", {}).items():
            if after := now.get("content", {}).get(kind):
                yield from self.of_schemas(before["schema"], after["schema"], where, is_input)
            else:
                yield f"{where}: {kind} removed"

    def of_schemas(self, was, now, where, is_input):
        was, now = whole(was, self.old), whole(now, self.new)
        for key in ("type", "format"):
            # An input may come to take anything, and an output to promise something.
            if was.get(key) != now.get(key) and key in (now if is_input else was):
                yield f"{where}: {key} changed"
        if "enum" in now:
            gone = [value for value in was.get("enum", []) if value not in now["enum"]]
            yield from (f"{where}: value {value!r} removed" for value in gone)
        changes = narrowings(was, now) if is_input else broken_promises(was, now)
        yield from (f"{where}: {change}" for change in changes)
        for name, before in was.get("properties", {}).items():
            if name in now.get("properties", {}):
                after = now["properties"][name]
                yield from self.of_schemas(before, after, f"{where}.{name}", is_input)
            else:
                yield f"{where}.{name}: removed"
        for key in ("items", "additionalProperties"):
            if isinstance(before := was.get(key), dict) and isinstance(after := now.get(key), dict):
                yield from self.of_schemas(before, after, f"{where}[]", is_input)


def narrowings(was, now):
    for name in sorted({*now.get("required", [])} - {*was.get("required", [])}):
        yield f"{name} now required"
    for key in CEILINGS:
        if key in now and now[key] < was.get(key, float("inf")):
            yield f"{key} lowered"
    for key in FLOORS:
        if key in now and now[key] > was.get(key, -float("inf")):
            yield f"{key} raised"
    if "enum" in now and "enum" not in was:
        yield "now one of a list"
    if "pattern" in now and now["pattern"] != was.get("pattern"):
        yield "pattern changed"
    if was.get("nullable") and not now.get("nullable"):
        yield "null no longer taken"
    if "default" in was and was["default"] != now.get("default"):
        yield "default changed"


def broken_promises(was, now):
    for name in sorted({*was.get("required", [])} - {*now.get("required", [])}):
        if name in now.get("properties", {}):
            yield f"{name} may now be missing"
    if now.get("nullable") and not was.get("nullable"):
        yield "may now be null"


def parameters(operation):
    """As the properties of one object."""
    listed = operation.get("parameters", [])
    return {
        "properties": {each["name"]: each["schema"] for each in listed},
        "required": [each["name"] for each in listed if each.get("required")],
    }


def whole(schema, document):
    """With references put in place. drf-spectacular's `oneOf` adds a blank or null to a field."""
    if reference := schema.get("$ref"):
        *_, kind, name = reference.split("/")
        return whole(document["components"][kind][name], document)
    parts = [whole(each, document) for each in schema.get("allOf") or schema.get("oneOf") or []]
    values = [value for part in parts for value in part.get("enum", [])]
    is_enum = parts and all("enum" in part for part in parts)
    return (parts[0] if parts else {}) | ({"enum": values} if is_enum else {}) | schema

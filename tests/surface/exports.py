"""What each library exports, with signatures, read from its source."""

import ast
import re

from harness import ROOT


def python():
    package = ROOT / "sdk/python/src/parlor"
    lines = []
    for module, folder in (("parlor", package), ("parlor.testing", package / "testing")):
        files = sorted(package.glob("_*.py")) + sorted(folder.glob("_*.py"))
        nodes = [node for file in files for node in ast.parse(file.read_text()).body]
        defined = {node.name: node for node in nodes if hasattr(node, "name")}
        for name in ast.literal_eval(
            ast.parse((folder / "__init__.py").read_text()).body[-1].value
        ):
            node = defined[name]
            if not isinstance(node, ast.ClassDef):
                lines.append(_signature(node, f"{module}."))
                continue
            foreign = [base for base in map(ast.unparse, node.bases) if base not in defined]
            lines.append(f"{_decorators(node)}class {module}.{name}({', '.join(foreign)})")
            lines += [f"    {member}" for member in dict.fromkeys(_members(node, defined))]
    return "\n".join(lines) + "\n"


def _decorators(node):
    return "".join(f"@{ast.unparse(decorator)} " for decorator in node.decorator_list)


def _signature(node, prefix=""):
    word = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
    head = f"{_decorators(node)}{word} {prefix}{node.name}"
    return f"{head}({ast.unparse(node.args)}) -> {ast.unparse(node.returns)}"


def _is_public(name):
    return not name.startswith("_") or name.endswith("__")


def _members(node, defined):
    """With those that it inherits from the library's own classes."""
    for base in map(ast.unparse, node.bases):
        yield from _members(defined[base], defined) if base in defined else ()
    for member in node.body:
        if isinstance(member, ast.Assign | ast.AnnAssign) and _is_public(ast.unparse(member)):
            yield ast.unparse(member)
        elif hasattr(member, "args") and _is_public(member.name):
            signature = _signature(member)
            # Only the library can make what needs a turn.
            if "turn: Turn" not in signature:
                yield signature
            if member.name == "__init__":
                stored = (it for it in ast.walk(member) if isinstance(it, ast.Attribute))
                names = (it.attr for it in stored if isinstance(it.ctx, ast.Store))
                yield from (f"self.{name}" for name in names if _is_public(name))


def typescript():
    built = ROOT / "sdk/typescript/build/src"
    exported = re.findall(
        r'export (?:type )?(\*|\{[^}]*\}) from "(.*)\.js"', (built / "index.d.ts").read_text()
    )
    found = {}
    for names, module in exported:
        text = re.sub(r"(?ms)^ */\*\*.*?\*/\n", "", (built / f"{module}.d.ts").read_text())
        for item in re.split(r"(?m)^(?=[a-z])", text):
            name = re.match(r"export (?:declare )?\w+ (\w+)", item)
            if name and (names == "*" or name[1] in re.findall(r"\w+", names)):
                found[name[1]] = item
    return "".join(found[name] for name in sorted(found))


def rust():
    """It leans on rustfmt's layout, and on what is not exported never being plain `pub`."""
    crate = ROOT / "crates/parlor-sdk"
    root = _uncommented((crate / "src/lib.rs").read_text())
    paths = [root, *((crate / f"src/{it}/mod.rs").read_text() for it in ("client", "worker"))]
    lines = []
    for module, text in zip(("", "::client", "::worker"), paths, strict=True):
        used = re.findall(r"(?m)^pub use [^;]*;|^pub (?:struct|enum) \w+", text)
        names = sorted(name for line in used for name in re.findall(r"\b[A-Z]\w*", line))
        lines.append(f"mod parlor_sdk{module}: {', '.join(names)}")
    model = sorted(re.findall(r"\b[A-Z]\w*", root.partition("pub mod model")[2].split("\n}")[0]))
    lines.append(f"mod parlor_sdk::model: {', '.join(model)}")
    features = (crate / "Cargo.toml").read_text().partition("[features]")[2].split("\n[")[0]
    lines.append("features: " + ", ".join(re.findall(r"(?m)^(\w+) =", features)))

    own = _sources(crate)
    lines += _types(own, sorted(re.findall(r"(?m)^pub (?:struct|enum) (\w+)", own)))
    conversions = own.partition("\nconversions! {")[2].split("\n}")[0]
    lines += [f"impl From<{it}> for Message" for it in re.findall(r" {4}(\S+) =>", conversions)]

    def unwrapped(block):
        return re.sub(r"(?m)^ {4}", "", block[1])

    wire = _sources(ROOT / "crates/parlor-wire")
    lines += _types(re.sub(r"(?ms)^json_types! \{\n(.*?)^\}", unwrapped, wire), model)
    return "\n".join(lines) + "\n"


def _uncommented(text):
    return re.sub(r"(?m)^ *//.*\n", "", text)


def _sources(crate):
    return _uncommented("\n".join(it.read_text() for it in sorted(crate.glob("src/**/*.rs"))))


def _flat(code):
    code = re.sub(r"\( | ?, \)", lambda it: it[0].strip(" ,"), " ".join(code.split()))
    return code.replace("(mut self", "(self").rstrip(",")


def _types(source, names):
    attributes = r"((?:^#\[.*\n)*)"
    blocks = re.findall(rf"(?m){attributes}^(impl\b[^{{]*)\{{((?s:.*?))^\}}", source)
    for name in names:
        declaration = rf"(?m){attributes}^pub (struct|enum) ({name}\b[^\n]*?)(;| \{{(?s:.*?)^\}})$"
        marks, word, head, body = re.search(declaration, source).groups()
        marks = " ".join([*re.findall(r"#\[(?:derive|non_exhaustive).*", marks), word])
        yield f"\n{marks} {head.partition('(')[0]}"
        if word == "enum":
            body = re.sub(r"(?m)^ *#\[(?!non_exhaustive).*\n", "", body)
            yield from body.splitlines()[1:-1]
        else:
            yield from re.findall(r"(?m)^    pub \w+: .*", body)
        members = []
        for marks, head, body in blocks:
            if "doc(hidden)" in marks or not re.search(rf" {name}(<.*>)? $", head):
                continue
            if " for " in head:
                members += [_flat(" ".join([head, *re.findall(r"type Output.*", body)]))]
            for marks, method in re.findall(r"((?:    #\[.*\n)*)    (pub (?:\w+ )?fn [^{]*)", body):
                members += [] if "doc(hidden)" in marks else [f"{_flat(head)}: {_flat(method)}"]
        yield from (f"    {member}" for member in sorted(members))

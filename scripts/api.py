#!/usr/bin/env python3
"""Rewrites the listings of the public API in api/, or with --check compares them with the code.

A listing has one line for each thing that a user can depend on, in an order that does not depend on
the source's, so that a change to the API is a small diff and nothing else is one.
"""

import argparse
import ast
import difflib
import html
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
CRATES = ["restride", "restride-io", "restride-onnx"]
PACKAGE = ROOT / "python/restride"

Listings = dict[str, list[str]]


# Rust. The signatures come from rustdoc's pages, since its JSON needs a nightly compiler.


def rust() -> Listings:
    subprocess.run([ROOT / "scripts/workspace", "doc", "--no-deps"], check=True)
    return {crate: list(crate_lines(crate.replace("-", "_"))) for crate in CRATES}


def crate_lines(crate: str) -> Iterator[str]:
    folder = TARGET / "doc" / crate
    links = re.findall(r'<li><a href="([^"#]+)">([\w:]+)</a>', (folder / "all.html").read_text())
    for link, path in sorted(links, key=lambda link: (link[1], link[0])):
        page = (folder / link).read_text()
        yield f"{crate}::{path}"
        source = re.search(r'<a class="src" href="[^"]*?src/(\w+)/', page)
        if source is None or source[1] != crate:
            yield "    re-exported from another crate"
        else:
            yield from indented(item_lines(page))


def item_lines(page: str) -> Iterator[str]:
    declaration = re.search(r'<pre class="rust item-decl">(.*?)</pre>', page, re.DOTALL)
    assert declaration, "rustdoc's pages have changed"
    # A declaration with many members hides them behind a button.
    yield from text(re.sub(r"<summary.*?</summary>", "", declaration[1])).splitlines()

    # What a type gets from blanket impls or through Deref varies with the compiler.
    sections = dict(
        re.findall(r'<h2 id="([\w-]+)"(.*?)(?=<h2 id="[\w-]+" class|\Z)', own(page), re.S)
    )
    for name in ["implementations", "trait-implementations", "foreign-impls", "implementors"]:
        yield from impl_lines(sections.get(name, ""))
    for line in impl_lines(sections.get("synthetic-implementations", "")):
        if re.search(r"\b(Send|Sync) for\b", line):
            yield line


def own(page: str) -> str:
    """The page without the headings that are part of a doc comment."""
    return re.sub(r'<h2 id="[^"]*"><a class="doc-anchor"', "<h2><a", page)


def impl_lines(section: str) -> Iterator[str]:
    impls: dict[str, set[str]] = {}
    for level, header in re.findall(r'<h([34]) class="code-header">(.*?)</h\1>', section, re.S):
        line = one_line(text(header))
        if level == "3":
            members = impls.setdefault(line, set())
        elif line.startswith(("pub ", "type ")):
            members.add(line)
    for header, members in sorted(impls.items()):
        # Deriving PartialEq adds this unstable trait.
        if "StructuralPartialEq" not in header:
            yield header
            yield from indented(sorted(members))


def text(markup: str) -> str:
    markup = markup.replace('<div class="where">', " ").replace("</div>", " ")
    return html.unescape(re.sub(r"<[^>]*>", "", markup)).replace("ⓘ", "")


def one_line(signature: str) -> str:
    return " ".join(signature.split()).replace("( ", "(").replace(", )", ")").removesuffix(",")


# Python. The signatures come from the source and from the stubs, which stubtest holds to the code.


def python() -> Listings:
    lines = []
    for file in sorted(PACKAGE.glob("*.py")):
        if file.stem == "__init__" or not file.stem.startswith("_"):
            module = f"restride.{file.stem}".removesuffix(".__init__")
            for name in sorted(exports(parse(file.stem))):
                lines += [f"{module}.{name}", *indented(definition(file.stem, name))]
    return {"python": lines}


def parse(module: str) -> list[ast.stmt]:
    (file,) = PACKAGE.glob(f"{module}.py*")
    return ast.parse(file.read_text()).body


def exports(body: list[ast.stmt]) -> list[str]:
    for node in body:
        if isinstance(node, ast.Assign) and name_of(node) == "__all__":
            return list(ast.literal_eval(node.value))
    return [name for name in set(map(name_of, body)) if name and not name.startswith("_")]


def name_of(node: ast.stmt) -> str:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return ""


def definition(module: str, name: str) -> Iterator[str]:
    for node in parse(module):
        if name_of(node) == name:
            yield from declaration(node)
        elif isinstance(node, ast.ImportFrom) and node.level and node.module:
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    yield from definition(node.module, alias.name)


def declaration(node: ast.stmt) -> Iterator[str]:
    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield ast.unparse(node)
        return
    members, node.body = node.body, []
    yield " ".join(ast.unparse(node).split()).removesuffix(":")
    if isinstance(node, ast.ClassDef):
        public = [member for member in members if re.fullmatch(r"[^_].*|__.*__", name_of(member))]
        # Fields come first, and keep their order, which a constructor has too.
        public.sort(key=lambda member: member.name if isinstance(member, ast.FunctionDef) else "")
        for member in public:
            yield from indented(declaration(member))


# The command. Its flags come from its help, without the prose.


def command() -> Listings:
    subprocess.run([ROOT / "scripts/build"], check=True)
    return {"command": list(command_lines([]))}


def command_lines(words: list[str]) -> Iterator[str]:
    shown = subprocess.check_output([TARGET / "debug/restride", *words, "-h"], text=True)
    yield from re.findall(r"^Usage: (.*)", shown, re.MULTILINE)
    yield from indented(sorted(re.findall(r"^ {2,6}(--?\w\S*(?: \S+)*)", shown, re.MULTILINE)))
    if commands := re.search(r"^Commands:\n((?: .*\n)*)", shown, re.MULTILINE):
        for name in sorted(re.findall(r"^  (?!help )(\S+)", commands[1], re.MULTILINE)):
            yield from command_lines([*words, name])


def indented(lines: Iterator[str] | list[str]) -> Iterator[str]:
    return (f"    {line.rstrip()}" for line in lines if line.strip())


def main() -> int:
    parts = {part.__name__: part for part in [rust, python, command]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail on a difference")
    parser.add_argument("--only", action="append", choices=parts, help="one part; can repeat")
    options = parser.parse_args()

    differences: list[str] = []
    for part in options.only or parts:
        for name, lines in parts[part]().items():
            file = ROOT / f"api/{name}.txt"
            if options.check:
                listed = file.read_text().splitlines()
                differences += difflib.unified_diff(listed, lines, str(file), "code", lineterm="")
            else:
                file.write_text("".join(f"{line}\n" for line in lines))
    if differences:
        print(*differences, "If this change to the API is meant, run scripts/api.py.", sep="\n")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())

"""What one release's headers of the driver and CUPTI declare, as the compiler sees it in its debugging information."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from support import run

HEADERS = ["cuda.h", "cupti.h", "cupti_pcsampling.h", "cupti_target.h", "cupti_profiler_target.h"]
HEADERS += ["cupti_profiler_host.h", "cupti_range_profiler.h"]
ENTRY = re.compile(r" <(\d+)><([0-9a-f]+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)")
ATTRIBUTE = re.compile(r" +<[0-9a-f]+> +DW_AT_(\w+) *:(?: \(.*\):)? (.*)")
SEE_THROUGH = ("typedef", "const_type", "volatile_type")


@dataclass
class Entry:
    tag: str
    attributes: dict = field(default_factory=dict)
    children: list = field(default_factory=list)

    def number(self, name):
        return int(self.attributes.get(name, "0").strip("<>"), 0)


def read_entries(object_file):
    entries, open_entries = {}, []
    for line in run("readelf", "--debug-dump=info", object_file).stdout.splitlines():
        if found := ATTRIBUTE.match(line):
            if open_entries:
                open_entries[-1].attributes[found[1]] = found[2].strip()
        elif found := ENTRY.match(line):
            entry = entries[int(found[2], 16)] = Entry(found[3])
            del open_entries[int(found[1]) :]
            if open_entries:
                open_entries[-1].children.append(entry)
            open_entries.append(entry)
    return entries


class Declarations:
    """`symbols` are the functions to look at, as a library exports them. `folders` have the headers."""

    def __init__(self, folders, scratch, symbols=()):
        present = [name for name in HEADERS if any((Path(folder) / name).exists() for folder in folders)]
        self.has_cupti = "cupti.h" in present
        source = scratch / "declarations.cc"
        includes = "".join(f"#include <{name}>\n" for name in present)
        source.write_text(includes)
        compiler = ["g++", "-w", *(f"-I{folder}" for folder in folders), source]
        text = run(*compiler, "-E", "-P", "-dD").stdout
        self.macros = dict(re.findall(r"^#define (\w+) +(.*?) *$", text, re.MULTILINE))
        self.functions = set(re.findall(r"\b(cu\w+)\s*\(", re.sub(r"^#.*", "", text, flags=re.MULTILINE)))
        found = sorted(self.functions.intersection(symbols))
        sizes = [name for name in self.macros if re.fullmatch(r"CUpti_\w+(Size|_STRUCT_SIZE)", name)]
        source.write_text(
            includes
            + "".join(f"decltype(&{name}) call_{name};\n" for name in found)
            + "enum Sizes : long {"
            + "".join(f"size_{name} = {name}," for name in sizes)
            + "};\n"
        )
        run(*compiler, "-c", "-g", "-fno-eliminate-unused-debug-types", "-o", scratch / "declarations.o")
        self.entries = read_entries(scratch / "declarations.o")
        self.named = {}
        for entry in self.entries.values():
            if entry.tag in ("typedef", "variable", "enumerator") and "name" in entry.attributes:
                self.named[entry.attributes["name"]] = entry

    def type_of(self, entry):
        """None for void."""
        found = self.entries.get(entry.number("type"))
        return self.type_of(found) if found is not None and found.tag in SEE_THROUGH else found

    def shape(self, kind):
        """All that matters of a type to code that was compiled with another."""
        if kind is None:
            return "void"
        if kind.tag == "array_type":
            return f"{self.shape(self.type_of(kind))}[{kind.children[0].number('upper_bound') + 1}]"
        return "pointer" if kind.tag == "pointer_type" else f"{kind.number('byte_size')} bytes"

    def members(self, kind, start=0, prefix=""):
        """Offsets and shapes by name, through the structures and unions inside."""
        found = {}
        for member in kind.children:
            if member.tag != "member":
                continue
            inner, offset = self.type_of(member), start + member.number("data_member_location")
            name = prefix + member.attributes.get("name", "")
            if inner.tag in ("structure_type", "union_type"):
                found |= self.members(inner, offset, f"{name}.".lstrip("."))
            else:
                found[name] = (offset, self.shape(inner))
        return found

    def layout(self, name):
        """Of a type: its size under "", and its members."""
        kind = self.type_of(self.named[name])
        return {"": self.shape(kind)} | (self.members(kind) if kind is not None else {})

    def signature(self, symbol):
        def describe(entry):
            kind = self.type_of(entry)
            if kind is None or kind.tag != "pointer_type":
                return self.shape(kind)
            # A structure is compared by its own name, since it may grow.
            target = self.type_of(kind)
            return (
                "pointer" if target is None or target.tag.endswith(("ure_type", "union_type")) else f"{describe(kind)}*"
            )

        function = self.type_of(self.type_of(self.named[f"call_{symbol}"]))
        return [describe(one) for one in (function, *function.children)]

    def expand(self, name):
        """cuda.h turns the names of many calls into those of their latest versions."""
        return re.findall(r"\w+", self.macros.get(name, name))[-1] if name.startswith("cu") else name

    def facts(self, name):
        """What a compiled use of `name` relies on, or None if there is no such thing."""
        if f"call_{name}" in self.named:
            return {"": self.signature(name)}
        if entry := self.named.get(f"size_{name}") or self.named.get(name):
            return self.layout(name) if entry.tag == "typedef" else {"": entry.number("const_value")}
        return {"": self.macros[name]} if name in self.macros else None

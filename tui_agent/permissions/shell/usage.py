"""Reads a program's arguments against the tables: is this use read-only, and which paths does it touch?"""

import os
import re
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from tui_agent.permissions.shell import programs
from tui_agent.permissions.shell.effects import Depth
from tui_agent.permissions.shell.programs import Program
from tui_agent.permissions.shell.words import HOLE

_MAX_FLAGS = 50
_ADDRESS = r"(?:\d+(?:~\d+)?|\$|\+\d+|/(?:\\.|[^\\/\n\[]|\[[^/\]\n\\\[]+\])*/I?)"
_SED_STEP = re.compile(
    rf"\s*+(?:{_ADDRESS}(?:,{_ADDRESS})?)?\s*+!?\s*+(?:\{{|(?:[pdqnN=}}]|"
    r"s(?P<d>[/|#,:@])(?:\\.|(?!(?P=d))[^\\\n\[]|\[(?:(?!(?P=d))[^\]\n\\\[])+\])*(?P=d)"
    r"(?:\\.|(?!(?P=d))[^\\\n])*(?P=d)[gpiI\d]*)\s*+(?:[;\n]|$|(?=\})))"
)
# Scripts that could write, run a command, or read more than their input.
_UNSAFE_SCRIPTS = {
    "awk": re.compile(r"system|getline|ENVIRON|ARGV|SYMTAB|@|\\\n|print[\s\S]*[>|]"),
    "jq": re.compile(r"\b(?:env|ENV|import|include)\b"),
}


@dataclass(slots=True)
class Usage:
    read_only: bool = False
    reads: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    mentions: list[str] = field(default_factory=list)
    depth: Depth = "top"


@dataclass(slots=True)
class _Arguments:
    flags: list[tuple[str, str]]
    operands: list[str]

    def values(self, names: str) -> list[str]:
        """The value, perhaps empty, of each use of these flags."""
        return [value for flag, value in self.flags if flag in names.split()]


def usage_of(name: str, arguments: list[str]) -> Usage:
    if name in programs.TAKE_ANYTHING or (name in programs.VERSION_QUERIES and arguments == ["--version"]):
        return Usage(read_only=True)
    if name == "printf":
        # Both -v and %n assign to a variable.
        return Usage(bool(arguments) and not re.search(rf"^-|{HOLE}|%[^a-zA-Z%]*[hjlLtz]*n", arguments[0]))
    if name == "set":
        return Usage(bool(re.fullmatch(r"(?:[-+][eux]+ ?|[-+][eux]*o pipefail ?)+", " ".join(arguments))))
    if name == "dd":
        reads, changes = ([part[3:] for part in arguments if part.startswith(key)] for key in ("if=", "of="))
        return Usage(reads=reads, changes=changes)
    if name in ("test", "["):
        usage = Usage(read_only="-v" not in arguments and "-R" not in arguments)
    elif name == "git":
        usage = _git(arguments)
    elif name == "find":
        usage = _find(arguments)
    elif name in programs.PROGRAMS:
        usage = _tabled(name, programs.PROGRAMS[name], arguments)
    else:
        usage = _unknown(arguments)
    usage.read_only &= not any(HOLE in argument for argument in arguments)
    return usage


def git_subcommand_at(arguments: list[str]) -> int:
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if arguments[index] in programs.GIT_VALUED_OPTIONS else 1
    return index


def find_roots(arguments: list[str]) -> list[str]:
    rest = [argument for argument in arguments if not re.fullmatch(r"-[HLPEXdsx]+|-O\d|--", argument)]
    return list(takewhile(lambda argument: not argument.startswith("-") and argument not in "(!", rest)) or ["."]


def _unknown(arguments: list[str]) -> Usage:
    return Usage(mentions=[argument.rpartition("=")[2].removeprefix("@") for argument in arguments])


def _split(program: Program, arguments: list[str]) -> _Arguments:
    takes_value = f"{program.valued} {program.reading} {program.writing}".split()
    listed = f"{program.unsafe} {program.writing} {program.reading} {program.script} {program.recursive}".split()
    split = _Arguments([], [])
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            split.operands += rest
        elif argument.startswith("--"):
            flag, equals, value = argument.partition("=")
            if flag not in takes_value and flag not in listed:
                # Programs accept the start of a long flag for the whole of it.
                flag = next((whole for whole in listed if whole.startswith(flag)), flag)
            split.flags.append((flag, next(rest, "") if flag in takes_value and not equals else value))
        elif argument.startswith("-") and argument != "-":
            for index, letter in enumerate(argument[1:], 2):
                if f"-{letter}" in takes_value:
                    split.flags.append((f"-{letter}", argument[index:] or next(rest, "")))
                    break
                split.flags.append((f"-{letter}", ""))
        else:
            split.operands.append(argument)
    return split


def _tabled(name: str, program: Program, arguments: list[str]) -> Usage:
    # BSD sed takes an empty backup suffix after -i.
    given = _split(program, [argument for argument in arguments if argument or name != "sed" or "-i" not in arguments])
    operands, scripts = given.operands, given.values("-e --expression")
    if program.script and not given.values(program.script):
        operands, scripts = operands[1:], operands[:1]
    usage = Usage(reads=given.values(program.reading), changes=given.values(program.writing))
    if given.values(program.recursive) or name in ("mv", "diff"):
        usage.depth = "all"
    elif name == "rg" and not given.values("--files"):
        usage.depth = "all" if given.values("-u -. --hidden --unrestricted -g --glob --iglob") else "visible"
    too_many = program.most_operands is not None and len(operands) > program.most_operands
    usage.read_only = (
        program.operands in ("read", "text")
        and not (too_many or _may_have_unsafe_flag(program, arguments))
        and not (program.needs and operands and not given.values(program.needs))
        and not (name == "date" and any(not operand.startswith("+") for operand in operands))
        and all(_is_harmless_script(name, script) for script in scripts)
    )
    if program.operands == "change" or (name == "sed" and given.values("-i -I --in-place")):
        usage.changes += operands + (_arrivals(operands) if name in ("mv", "ln") else [])
        usage.reads += operands[:-1] if name == "mv" else []
    elif program.operands == "copy":
        targets = usage.changes or operands[-1:]
        sources = operands if usage.changes else operands[:-1]
        usage.reads += sources
        usage.changes = targets + _arrivals(sources + targets)
    elif name == "uniq" and too_many:
        usage.reads, usage.changes = operands[:1], operands[1:]
    elif program.operands == "read":
        searches_here = name in programs.DEFAULT_TO_HERE or usage.depth != "top"
        usage.reads += operands or (["."] if searches_here else [])
    return usage


def _may_have_unsafe_flag(program: Program, arguments: list[str]) -> bool:
    """A flag that we take for a switch may really swallow the `--` or `-e` after it, so that reading is tried too."""
    starts = [index + 2 for index, pair in enumerate(pairwise(arguments)) if all(part[:1] == "-" for part in pair)]
    return len(starts) > _MAX_FLAGS or any(
        _split(program, arguments[start:]).values(f"{program.unsafe} {program.writing}") for start in (0, *starts)
    )


def _arrivals(operands: list[str]) -> list[str]:
    """Where the sources land if the last operand is a folder."""
    return [os.path.join(operands[-1], os.path.basename(source.rstrip("/"))) for source in operands[:-1]]


def _is_harmless_script(name: str, script: str) -> bool:
    if name != "sed":
        unsafe = _UNSAFE_SCRIPTS.get("awk" if name.endswith("awk") else name)
        return unsafe is None or (len(script) < 2000 and not unsafe.search(script))
    position = 0
    while len(script) < 2000 and (step := _SED_STEP.match(script, position)):
        position = step.end()
    return not script[position:].strip()


def _git(arguments: list[str]) -> Usage:
    index = git_subcommand_at(arguments)
    folder, is_plain = ".", True
    options = iter(arguments[:index])
    for option in options:
        if option == "-C":
            folder = os.path.join(folder, next(options, ""))
        else:
            is_plain &= option in programs.GIT_HARMLESS_OPTIONS
    rest = arguments[index:]
    length = 2 if "_".join(rest[:2]) in programs.GIT else 1
    program = programs.GIT.get("_".join(rest[:length]))
    usage = _tabled("git", program, rest[length:]) if program else _unknown(rest)
    usage.read_only &= is_plain
    # `HEAD:.env` and `-L 1,5:.env` name a file too.
    named = [path.rpartition(":")[2] for path in (*usage.reads, *rest) if ":" in path and program and "%" not in path]
    usage.reads = [folder, *(os.path.join(folder, path) for path in usage.reads + [p.lstrip("/") for p in named])]
    usage.changes = [os.path.join(folder, path) for path in usage.changes]
    return usage


def _find(arguments: list[str]) -> Usage:
    usage = Usage(programs.FIND_UNSAFE.isdisjoint(arguments), reads=find_roots(arguments))
    usage.changes = [arguments[index + 1] for index, flag in enumerate(arguments[:-1]) if flag in programs.FIND_WRITES]
    if "-delete" in arguments:
        usage.changes += usage.reads
    return usage

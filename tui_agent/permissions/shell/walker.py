"""Walks the syntax of shell text, following the working folder, and hands each simple command to a recorder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from tui_agent.permissions.shell.effects import Effects, TooInvolved
from tui_agent.permissions.shell.recorder import Recorder
from tui_agent.permissions.shell.syntax import is_whole_word, parse, text_of
from tui_agent.permissions.shell.words import HOLE, Word, expand, read_word

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_CHARACTERS = 100_000
MAX_STEPS = 5_000
MAX_NESTING = 100
_MAX_UNROLLED = 200
_MAX_FOLDERS = 8
_UNREADABLE = "The command could not be parsed with certainty."
_COMPUTED = "Part of the command is only known once it runs."

_SIMPLE = {"command", "declaration_command", "unset_command", "variable_assignment", "variable_assignments"}
_SEQUENCES = {"program", "compound_statement", "do_group"}
_BRANCHES = {"pipeline", "if_statement", "elif_clause", "else_clause", "case_statement", "case_item"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_WORDS = {"word", "string", "raw_string", "ansi_c_string", "concatenation", "number", "extglob_pattern", "regex"}
_WORDS |= {"simple_expansion", "expansion", "arithmetic_expansion", *_SUBSTITUTIONS}
# Any other expansion can assign, or run what a variable holds.
_PLAIN_EXPANSION = re.compile(r"\$\{#?\w+(?:\[[\d@*]+\]|(?::?[-+]|[#%/^,])[\w ./*:#%,^-]*)?\}|\$\(\([\d\s+*/%()-]*\)\)")
_FORK_BOMB = re.compile(r"(?:function\s+)?([^\s(){}]+)[\s(){]+.*?(?<![\w-])\1\s*\|\s*\1\s*&(?!&)", re.DOTALL)

Folders = frozenset[str | None]
"""Where the shell may be; None is somewhere unknown."""


class After(NamedTuple):
    success: Folders
    failure: Folders

    @property
    def either(self) -> Folders:
        folders = self.success | self.failure
        return folders if len(folders) <= _MAX_FOLDERS else frozenset([None])


def effects_of(text: str, cwd: str | None) -> Effects:
    """With no `cwd`, globs stay as written and relative paths are unknown."""
    if len(text) > MAX_CHARACTERS:
        return Effects(refusal=f"The command is over {MAX_CHARACTERS:,} characters; put long text in a file instead.")
    if HOLE in text:
        return Effects(refusal="A command cannot hold a NUL character; remove it.")
    walker = _Walker()
    try:
        walker.script(text, cwd)
    except TooInvolved:
        walker.recorder.effects.refusal = "The command is too involved to check; split it into simpler calls."
    return walker.recorder.effects


class _Walker:
    def __init__(self) -> None:
        self.recorder = Recorder(self.script)
        self._source = b""
        self._variables: dict[str, str] = {}
        self._steps = self._nesting = 0
        self._jumps: list[Folders] = []
        """Where the shell was at each point from which a loop may skip the rest of its body."""

    def script(self, text: str, cwd: str | None) -> None:
        outer = self._source, self._variables
        root, self._source, is_sure = parse(text)
        self._variables = {"HOME": os.path.expanduser("~")}
        if not is_sure:
            self.recorder.doubt(_UNREADABLE)
        self._walk(root, frozenset([cwd]))
        self._source, self._variables = outer

    def _walk(self, node: Node, here: Folders, redirects: Sequence[Node] = ()) -> After:
        self._steps += 1
        self._nesting += 1
        if self._steps > MAX_STEPS or self._nesting > MAX_NESTING:
            raise TooInvolved
        after = self._statement(node, here, redirects)
        self._nesting -= 1
        return after

    def _statement(self, node: Node, here: Folders, redirects: Sequence[Node]) -> After:
        kind = node.type
        parts = [child for child in node.named_children if child.type != "comment"]
        if kind in _SIMPLE:
            return self._command(node, here, redirects)
        if kind == "redirected_statement" and parts[0].type not in _REDIRECTS:
            return self._redirected(parts, here, redirects)
        # The grammar hangs the last command's redirects on the whole list or pipeline.
        if kind == "list":
            return self._list(node, here, redirects)
        if kind == "negated_command" and parts:
            after = self._walk(parts[0], here, redirects)
            return After(after.either, after.either)
        if kind == "pipeline":
            for part in parts:
                here |= self._walk(part, here, redirects if part == parts[-1] else ()).either
            return After(here, here)
        for cwd in here:
            if self._redirect([*redirects, node] if kind in _REDIRECTS else redirects, cwd)[0]:
                self.recorder.doubt(_UNREADABLE)
            if kind in _WORDS:
                self._words([node], cwd)
            elif kind == "test_command":
                self._test(node, cwd)
        if kind == "for_statement":
            here = self._for(node, here)
        elif kind == "subshell":
            self._sequence(parts, here)
        elif kind in _SEQUENCES and not text_of(node).startswith("(("):
            here = self._sequence(parts, here)
        elif kind in _BRANCHES or kind == "redirected_statement":
            for part in parts:
                here |= self._walk(part, here).either
        elif kind == "while_statement":
            here = self._repeat(parts, here)
        elif kind not in _WORDS and kind not in _REDIRECTS and kind != "test_command":
            if kind == "function_definition" and _FORK_BOMB.match(text_of(node)[:500]):
                self.recorder.refuse("start processes without end")
            self.recorder.doubt(_COMPUTED)
            here |= self._sequence(parts, here)
        return After(here, here)

    def _sequence(self, parts: Sequence[Node], here: Folders) -> Folders:
        for part in parts:
            after = self._walk(part, here).either
            here = here | after if part.next_sibling and part.next_sibling.type == "&" else after
        return here

    def _list(self, node: Node, here: Folders, redirects: Sequence[Node]) -> After:
        links = []
        while node.type == "list":
            node, operator, right = (child for child in node.children if child.type not in ("comment", "ERROR"))
            links.append((operator.type, right))
        after = self._walk(node, here)
        for joint, right in reversed(links):
            start = after.success if joint == "&&" else after.failure
            last = self._walk(right, start or after.either, redirects if right == links[0][1] else ())
            if joint == "&&":
                after = After(last.success, last.failure | after.failure)
            else:
                after = After(last.success | after.success, last.failure)
        return after

    def _redirected(self, parts: Sequence[Node], here: Folders, outer: Sequence[Node]) -> After:
        after = self._walk(parts[0], here, [*parts[1:], *outer])
        # What follows `<<EOF` on its line is filed under the heredoc.
        for heredoc in (part for part in parts[1:] if part.type == "heredoc_redirect"):
            for child in heredoc.named_children:
                if child.type == "pipeline" or child == heredoc.child_by_field_name("right"):
                    start = after.either | (here if child.type == "pipeline" else frozenset())
                    end = start | self._walk(child, start).either
                    after = After(end, end)
        return after

    def _repeat(self, parts: Sequence[Node], here: Folders) -> Folders:
        after = self._round(parts, here)
        return here if after == here else here | self._round(parts, here | after | {None})

    def _round(self, parts: Sequence[Node], here: Folders) -> Folders:
        """Once through a loop, which may be left after its condition, or at a `break` or `continue`."""
        first = len(self._jumps)
        tested = self._sequence(parts[:-1], here)
        after = self._sequence(parts[-1:], tested)
        return after.union(tested, *self._jumps[first:])

    def _for(self, node: Node, here: Folders) -> Folders:
        name, body = text_of(node.child_by_field_name("variable")), node.children_by_field_name("body")
        if not name.islower() and len(name) > 1:
            self.recorder.doubt(_COMPUTED)
        listed = node.children_by_field_name("value")
        values = [value for cwd in here for word in self._words(listed, cwd) for value in expand(word, cwd)]
        # The variable is known only while nothing in the body could set it.
        may_be_set = re.search(rf"(?<![\w${{./-]){re.escape(name)}(?![\w.])", "".join(map(text_of, body)))
        if may_be_set or not 0 < len(values) <= _MAX_UNROLLED or name == "_" or node.children[0].type == "select":
            values = [HOLE]
        for value in values:
            self._variables[name] = value
            here = self._repeat(body, here)
        self._variables.pop(name, None)
        return here

    def _test(self, node: Node, cwd: str | None) -> None:
        leaves = list(_test_leaves(node))
        # Between single brackets these are redirects and separators; between double ones, arithmetic runs code.
        traps = r"-(?:eq|ne|[lg][te])" if leaves[0].type == "[[" else r"[<>&|]+"
        if any(re.fullmatch(traps, text_of(leaf)) or leaf.type == "redirected_statement" for leaf in leaves):
            self.recorder.doubt(_COMPUTED)
        gaps = (self._source[left.end_byte : right.start_byte + 1] for left, right in pairwise(leaves))
        if leaves[0].type == "[" and any(b"\n" in gap.replace(b"\\\n", b"") for gap in gaps):
            self.recorder.doubt(_UNREADABLE)
        operands = self._words([leaf for leaf in leaves if leaf.is_named], cwd)
        self.recorder.run([Word.literal("test"), *operands], [], cwd)

    def _command(self, node: Node, here: Folders, redirects: Sequence[Node]) -> After:
        children = [node] if node.type == "variable_assignment" else node.children
        children = [child for child in children if child.type != "comment"]
        redirects = [*(child for child in children if child.type in _REDIRECTS), *redirects]
        nodes = [child for child in children if child.type not in _REDIRECTS]
        count = next((index for index, part in enumerate(nodes) if part.type != "variable_assignment"), len(nodes))
        success: set[str | None] = set()
        failure: set[str | None] = set()
        for cwd in here:
            arguments, stdin = self._redirect(redirects, cwd)
            words = self._words([*nodes[count:], *arguments], cwd)
            # The grammar takes an assignment for a program's name if a continued line splits it.
            if words and re.match(r"\w+(\+?=|\[)", words[0].source.replace("\\\n", "")):
                self.recorder.doubt(_UNREADABLE)
            target, is_certain = self.recorder.run(words, self._words(nodes[:count], cwd), cwd, stdin)
            if any(word.text in ("break", "continue") for word in words[:3]):
                self._jumps.append(frozenset([cwd]))
            success.add(target)
            if not is_certain or redirects:
                failure.add(cwd)
        return After(frozenset(success), frozenset(failure))

    def _redirect(self, redirects: Sequence[Node], cwd: str | None) -> tuple[list[Node], str]:
        """Record the redirects. Returns the command's arguments that stand among them, and any text fed to it."""
        arguments: list[Node] = []
        stdin = ""
        for node in redirects:
            if node.type == "heredoc_redirect":
                parts = {child.type: text_of(child) for child in node.children}
                stdin = parts.get("heredoc_body", "")
                if not re.search(r"['\"\\]", parts.get("heredoc_start", "")):
                    self._unparsed(stdin, cwd)
                arguments += node.children_by_field_name("argument")
                arguments += self._redirect(node.children_by_field_name("redirect"), cwd)[0]
                continue
            operator = next((child.type for child in node.children if not child.is_named), "")
            groups = self._groups([child for child in node.named_children if child.type != "file_descriptor"])
            if groups and not operator.endswith("&-"):
                target = self._word(groups.pop(0), cwd)
                if node.type == "herestring_redirect":
                    stdin = target.text.replace(HOLE, "$_")
                elif not (operator.endswith("&") and re.fullmatch(r"\d+-?|-", target.text)):
                    # Bash expands the file name after `>&` a second time, so even `>& '$(x)'` runs x.
                    if operator == ">&" and not re.fullmatch(r"[\w./-]+", target.text):
                        self.recorder.doubt(_COMPUTED)
                    self.recorder.redirect(target, cwd, writes=">" in operator)
            arguments += [part for group in groups for part in group]
        return arguments, stdin

    def _words(self, nodes: Sequence[Node], cwd: str | None) -> list[Word]:
        return [self._word(group, cwd) for group in self._groups(nodes)]

    def _groups(self, nodes: Sequence[Node]) -> list[list[Node]]:
        """The nodes of each word: the grammar splits some words, and takes the 0 of `0<file` for one."""
        groups: list[list[Node]] = []
        for node in nodes:
            if groups and not self._source[groups[-1][-1].end_byte : node.start_byte].replace(b"\\\n", b""):
                groups[-1].append(node)
            elif not (text_of(node).isdigit() and self._source.startswith((b"<", b">"), node.end_byte)):
                groups.append([node])
        return groups

    def _word(self, group: Sequence[Node], cwd: str | None) -> Word:
        masked, position = b"", group[0].start_byte
        for hole in _holes(group):
            text = text_of(hole).lstrip()
            masked += self._source[position : hole.end_byte - len(text.encode())]
            # A process substitution is a pipe, whose contents are judged here.
            masked += b"/dev/fd/63" if hole.type == "process_substitution" else HOLE.encode()
            position = hole.end_byte
            if text.startswith("`"):
                if re.search(r"[\\`]", text[1:-1]):
                    self.recorder.doubt(_UNREADABLE)
                self.script(text[1:-1].replace("\\`", "`"), cwd)
            elif hole.type in _SUBSTITUTIONS:
                self._sequence([part for part in hole.named_children if part.type != "comment"], frozenset([cwd]))
            else:
                self._unparsed(text, cwd)
        masked += self._source[position : group[-1].end_byte]
        source = self._source[group[0].start_byte : group[-1].end_byte].decode(errors="replace").lstrip("\n")
        variables = {"PWD": cwd or HOLE, **self._variables}
        word = read_word(source, masked.decode(errors="replace").lstrip("\n"), variables)
        # `{name}>file` assigns to the variable.
        assigns = re.fullmatch(r"\{.+\}", source) and self._source.startswith((b"<", b">"), group[-1].end_byte)
        if word.misread or assigns or not is_whole_word(self._source, group[0].start_byte, group[-1].end_byte):
            self.recorder.doubt(_UNREADABLE)
        return word

    def _unparsed(self, text: str, cwd: str | None) -> None:
        """Text in which the grammar misses substitutions. Those that can be made out still meet the deny rules."""
        text = _PLAIN_EXPANSION.sub("", re.sub(r"\\.", "", text))
        if re.search(r"`|\$[({\[]", text):
            self.recorder.doubt(_COMPUTED)
            for backticked, bracketed in re.findall(r"`([^`]*)`|\$\(([^()]*)\)", text):
                self.script(backticked or bracketed, cwd)


def _holes(group: Sequence[Node]) -> Iterator[Node]:
    """The outermost parts of a word that are worked out at run time, but for plain variables."""
    pending = list(reversed(group))
    while pending:
        node = pending.pop()
        if node.type not in ("expansion", "arithmetic_expansion", *_SUBSTITUTIONS):
            pending += reversed(node.children)
        elif not re.fullmatch(r"\s*\$\{\w+\}", text_of(node)):
            yield node


def _test_leaves(test: Node) -> Iterator[Node]:
    pending = list(reversed(test.children))
    while pending:
        node = pending.pop()
        if node.type.endswith("_expression"):
            pending += reversed(node.children)
        else:
            yield node

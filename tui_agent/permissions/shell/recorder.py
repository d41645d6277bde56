"""Records what one simple command does, looking through the programs that only run another."""

import os
import re
from collections.abc import Callable, Iterable

from tui_agent.permissions.shell import dangers, programs
from tui_agent.permissions.shell.effects import Command, Depth, Effects, How, TooInvolved, Touch
from tui_agent.permissions.shell.usage import git_subcommand_at, usage_of
from tui_agent.permissions.shell.words import HOLE, UNKNOWN, Word, expand

MAX_ARGUMENTS = 10_000
_MAX_WRAPPERS = 20
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=")
# What dash accepts with another meaning: to it, `echo &> a b` runs b, `[[ a > b ]]` writes b, and
# `> a*` writes a file of that very name.
_BASH_ONLY = re.compile(r"""\$['"]|\[\[|&>|\{[^\s{}]*,|[=:]~|\+=|\d\d[<>]|\btime\b|[<>]\s*[^\s;&|]*[*?\[]""")
_BUILT_AT_RUN_TIME = "The command that it runs is only known once it runs."
_DECLARATIONS = {"export", "declare", "typeset", "local", "readonly", "unset", "read", "let"}


class Recorder:
    def __init__(self, walk_script: Callable[[str, str | None], None]) -> None:
        self.effects = Effects()
        self._walk_script = walk_script
        self._depth = self._arguments = 0

    def doubt(self, reason: str) -> None:
        self.effects.doubt = self.effects.doubt or reason

    def refuse(self, harm: str) -> None:
        self.effects.refusal = f"This would {harm}, which no mode allows; do not try it another way."

    def redirect(self, target: Word, cwd: str | None, writes: bool) -> None:
        paths = expand(target, cwd)
        if any(HOLE in path or path.startswith(("/dev/tcp/", "/dev/udp/")) for path in paths) and not writes:
            self.doubt("It reads from a source that is only known once it runs.")
        self._touch("redirect" if writes else "read", paths, cwd)

    def run(
        self, words: list[Word], assignments: list[Word], cwd: str | None, stdin: str = ""
    ) -> tuple[str | None, bool]:
        """Returns the folder that the shell is in if the command succeeds, and whether it is sure to."""
        settings = [word for word in assignments if not _is_harmless(word, is_exported=bool(words))]
        if not words:
            self._doubt_if_steering(word.text for word in settings)
            self.effects.commands += [Command(word.source, [], [word], [word.source]) for word in settings]
            return cwd, False
        expansions = [self._expand(word, cwd) for word in words]
        if expansions[0] != [words[0].text] and not words[0].text.startswith("~"):
            self.doubt(_BUILT_AT_RUN_TIME)
        program, *arguments = (argument for expansion in expansions for argument in expansion)
        if HOLE in program or self._depth > _MAX_WRAPPERS:
            self.doubt(_BUILT_AT_RUN_TIME)
            return cwd, False
        # Lower case, because macOS finds `RM` too.
        name = os.path.basename(program).lower()
        command = Command(name, words, settings, _disguises(name, words, assignments, arguments))
        command.elevates = name in programs.ELEVATORS
        command.deletes_trees = dangers.deletes_trees(name, arguments)
        self.effects.commands.append(command)
        # With no folder to search, globs stay as written.
        if harm := dangers.wreckage(name, [part for word in words[1:] for part in expand(word, None)], cwd):
            self.refuse(harm)
        is_genuine = program in (name, *(f"{folder}/{name}" for folder in programs.SYSTEM_FOLDERS))
        if program in ("cd", "pushd", "popd"):
            return self._change_folder(command, arguments, cwd)
        self._depth += 1
        after = self._look_inside(command, arguments, cwd, stdin, is_genuine)
        self._depth -= 1
        return after, False

    def _doubt_if_steering(self, assignments: Iterable[str]) -> None:
        if any(re.split(r"[+=\[]", text)[0] in programs.STEERING_VARIABLES for text in assignments):
            self.doubt("It sets a variable that changes what the paths after it mean.")

    def _expand(self, word: Word, cwd: str | None) -> list[str]:
        arguments = expand(word, cwd)
        self._arguments += len(arguments)
        if self._arguments > MAX_ARGUMENTS:
            raise TooInvolved
        return arguments

    def _look_inside(
        self, command: Command, arguments: list[str], cwd: str | None, stdin: str, is_genuine: bool
    ) -> str | None:
        name, words = command.name, command.words[1:]
        if name == "command" and arguments[:1] in (["-v"], ["-V"]):
            command.read_only = is_genuine and not command.settings
        elif name in programs.WRAPPERS or " ".join([name, *arguments[:1]]) in programs.WRAPPERS:
            return self._unwrap(command, cwd, stdin, is_genuine)
        elif name in programs.SHELLS or name == "su":
            self._shell(command, cwd, stdin, is_genuine)
        elif name in ("eval", "trap", "alias"):
            self.doubt(_BUILT_AT_RUN_TIME)
            self._script(" ".join(arguments if name == "eval" else arguments[:1]), cwd)
        elif name in _DECLARATIONS:
            # An array subscript in a variable's name is evaluated, even inside quotes.
            if name == "let" or any("[" in argument.partition("=")[0] for argument in arguments):
                self.doubt(_BUILT_AT_RUN_TIME)
            self._doubt_if_steering(arguments)
            command.read_only = name == "export" and bool(words) and all(_is_harmless(word, True) for word in words)
        else:
            if name == "find":
                self._find_actions(command, cwd)
            self._use(command, arguments, cwd, is_genuine)
        return cwd

    def _use(self, command: Command, arguments: list[str], cwd: str | None, is_genuine: bool) -> None:
        usage = usage_of(command.name, arguments)
        command.read_only = usage.read_only and is_genuine and not command.settings
        self._touch("read", usage.reads, cwd, usage.depth)
        self._touch("change", usage.changes, cwd, usage.depth if command.name in ("rm", "mv") else "top")
        self._touch("mention", usage.mentions, cwd)

    def _change_folder(self, command: Command, arguments: list[str], cwd: str | None) -> tuple[str | None, bool]:
        target = arguments[-1] if arguments else os.path.expanduser("~")
        is_known = command.name == "cd" and len(arguments) <= 1 and not re.match(rf"-|.*{HOLE}", target, re.DOTALL)
        if not is_known or command.settings or not (cwd or os.path.isabs(target)):
            if command.name != "cd":
                self._touch("read", arguments[-1:], cwd)
            self.doubt("It moves to a folder that is only known once it runs.")
            return None, False
        command.read_only = True
        folder = os.path.normpath(os.path.join(cwd or "/", target))
        self._touch("read", [folder], cwd)
        nothing_changed = all(earlier.read_only for earlier in self.effects.commands)
        return folder, nothing_changed and os.path.isdir(os.path.join(cwd or "/", target)) and os.access(
            folder, os.X_OK
        )

    def _unwrap(self, command: Command, cwd: str | None, stdin: str, is_genuine: bool) -> str | None:
        name, rest = command.name, command.words[1:]
        wrapper = programs.WRAPPERS.get(name) or programs.WRAPPERS[f"{name} {expand(rest.pop(0), cwd)[0]}"]
        is_transparent = wrapper.transparent and is_genuine
        options: dict[str, str] = {}
        while rest and rest[0].text.startswith("-") and (flag := rest.pop(0).text) != "--":
            key, value = flag.partition("=")[::2] if flag.startswith("--") else (flag[:2], flag[2:])
            if key in wrapper.valued.split():
                options[key] = value or (rest.pop(0).text if rest else "")
            elif flag not in wrapper.switches.split() and wrapper.transparent:
                self.doubt(f"{name} is given a flag that hides what it runs.")
        rest = rest[wrapper.operands :]
        own = command.words[: len(command.words) - len(rest)]
        if any(expand(word, cwd) != [word.text] or word.is_dynamic for word in own[1:]) and wrapper.transparent:
            self.doubt(_BUILT_AT_RUN_TIME)
        assignments = list(command.settings)
        while rest and _ASSIGNMENT.match(rest[0].text):
            assignments.append(word := rest.pop(0))
            # To the others it is the name of a program, as it is to `time` where that is no keyword.
            assigns = name == "env" or (name == "time" and not re.search(f"[/{HOLE}]", word.text))
            if wrapper.transparent and not assigns:
                self.doubt(_BUILT_AT_RUN_TIME)
        if not rest:
            return cwd
        if name == "xargs":
            marker = options.get("-I")
            rest = [word.with_hole(marker) for word in rest] if marker else [*rest, UNKNOWN]
        moves = name == "env" and not {"-C", "--chdir"}.isdisjoint(options)
        # The grammar does not know that `time` can stand before a compound command.
        is_compound = rest[0].text in ("{", "!", "if", "for", "while", "until", "case")
        if moves or is_compound or name == "coproc":
            self.doubt(_BUILT_AT_RUN_TIME)
        rest = rest[is_compound:]
        first = len(self.effects.commands)
        if name == "watch":
            self._script(" ".join(word.text for word in rest), cwd)
            rest = []
        after, _ = self.run(rest, assignments, None if moves else cwd, stdin)
        self._share_consent(command, first, is_transparent)
        if after != cwd and name not in ("command", "builtin", "time"):
            self.doubt(_BUILT_AT_RUN_TIME)
        return after

    def _shell(self, command: Command, cwd: str | None, stdin: str, is_genuine: bool) -> None:
        texts = [word.text for word in command.words[1:]]
        flag = next((index for index, text in enumerate(texts) if re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", text)), None)
        operands = [text for text in texts[(flag or 0) :] if not text.startswith("-")]
        first = len(self.effects.commands)
        if flag is not None and operands:
            self._doubt_if_steering(word.text for word in command.settings)
            self._script(operands[0], cwd)
            is_plain = flag == 0 and re.fullmatch(r"-[ceux]+", texts[0]) and texts[1] == operands[0]
            if expand(command.words[-1], cwd) != texts[-1:] or (not is_plain and operands[1:]):
                self.doubt(_BUILT_AT_RUN_TIME)
            if command.name in ("sh", "dash") and _BASH_ONLY.search(operands[0].replace("\\\n", "")):
                self.doubt(f"{command.name} may read this script differently from bash.")
            # Only these are known to read the script as we do.
            is_bash = command.name in ("bash", "sh")
            self._share_consent(command, first, bool(is_plain and is_bash and is_genuine and not command.settings))
        elif not operands or "-s" in texts or HOLE in operands[0] or operands[0].startswith("/dev/"):
            self.doubt("It feeds commands to another shell.")
            self._script(stdin, cwd)
        else:
            self._touch("mention", operands, cwd)

    def _find_actions(self, command: Command, cwd: str | None) -> None:
        words = iter(command.words)
        for word in words:
            if programs.FIND_RUNS.isdisjoint(expand(word, cwd)):
                continue
            inner: list[Word] = []
            for part in words:
                if part.text == ";" or (part.text == "+" and inner and inner[-1].source.strip("'\"") == "{}"):
                    break
                inner.append(part.with_hole("{}"))
            if word.text not in ("-exec", "-ok"):
                self.doubt(_BUILT_AT_RUN_TIME)
            self.run(inner, command.settings, cwd)

    def _script(self, text: str, cwd: str | None) -> None:
        if HOLE in text:
            self.doubt(_BUILT_AT_RUN_TIME)
        self._walk_script(text.replace(HOLE, "$_"), cwd)

    def _share_consent(self, wrapper: Command, first_inner: int, is_transparent: bool) -> None:
        """Consent goes to the commands inside a transparent wrapper, and otherwise to the whole."""
        if is_transparent:
            wrapper.needs_consent = False
            return
        for inner in self.effects.commands[first_inner:]:
            inner.needs_consent = False
            wrapper.deletes_trees |= inner.deletes_trees

    def _touch(self, how: How, paths: Iterable[str], cwd: str | None, depth: Depth = "top") -> None:
        for path in paths:
            if path in programs.HARMLESS_DEVICES and (how != "redirect" or path != "/dev/stdin"):
                continue
            full = os.path.join(cwd or "/", path) if HOLE not in path and (cwd or os.path.isabs(path)) else None
            if full and how in ("redirect", "change") and dangers.is_disk(full):
                self.refuse("overwrite a disk")
            if how != "mention" or (full and path and os.path.isfile(full)):
                self.effects.touches.append(Touch(how, full, depth))


def _is_harmless(assignment: Word, is_exported: bool) -> bool:
    """Programs heed upper-case variables and proxy settings; a script's own lower-case ones reach no program."""
    found = _ASSIGNMENT.match(assignment.text)
    name = found[1] if found else ""
    is_private = not is_exported and name.islower() and not re.search("_proxy$|^npm_", name)
    return is_private or name in programs.HARMLESS_VARIABLES


def _disguises(name: str, words: list[Word], assignments: list[Word], arguments: list[str]) -> list[str]:
    sources = [word.source for word in words]
    forms = [
        sources,
        [word.source for word in assignments] + sources,
        [name, *sources[1:]],
        [name, *(word.text for word in words[1:])],
        [name, *arguments[git_subcommand_at(arguments) if name == "git" else 0 :]],
    ]
    return list(dict.fromkeys(" ".join(form) for form in forms))

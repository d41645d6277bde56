"""What we know of each program. Tables only: usage.py and recorder.py interpret them."""

from dataclasses import dataclass
from typing import Literal


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


@dataclass(frozen=True, slots=True)
class Program:
    """Flags are listed with spaces between them. A flag that is in no list is a harmless switch."""

    operands: Literal["read", "text", "change", "copy"] = "read"
    unsafe: str = ""
    """Flags that write, run something, or read files that the command does not name."""
    valued: str = ""
    """Flags whose value is plain text."""
    reading: str = ""
    """Flags whose value is a file that is read."""
    writing: str = ""
    """Flags whose value is a path that is written."""
    script: str = ""
    """If set, the first operand is a pattern or script, unless one of these flags is given."""
    recursive: str = ""
    """Flags that make it go through the contents of folders."""
    most_operands: int | None = None
    """With more operands than this, it changes something."""
    needs: str = ""
    """If set, it takes operands harmlessly only with one of these flags."""


_TEXT = Program("text")
_CONTEXT = "-A -B -C -e -m --after-context --before-context --max-count --regexp"
_GREP = Program(
    unsafe="-R -S --dereference-recursive",
    valued=f"{_CONTEXT} -d -D --include --exclude --exclude-dir --label --binary-files --directories --devices",
    reading="-f --file --exclude-from",
    script="-e -f --regexp --file",
    recursive="-r -R -d --recursive --directories",
)
_CHECKSUM = Program(unsafe="-c --check")
_MOVE = Program("change", valued="-S --suffix", writing="-t --target-directory")
_AWK = Program(unsafe="-f -E -i -l -e -o -p -d -D -W --file", valued="-F -v", script="-f -e")

PROGRAMS: dict[str, Program] = {
    **dict.fromkeys(_set("cat head tail nl tac rev comm cmp paste fold expand column od stat readlink"), Program()),
    **dict.fromkeys(_set("realpath df hexdump"), Program()),
    **dict.fromkeys(_set("basename dirname seq sleep tr uname whoami id nproc which type exit"), _TEXT),
    **dict.fromkeys(_set("md5sum sha1sum sha256sum sha512sum shasum"), _CHECKSUM),
    **dict.fromkeys(_set("grep egrep fgrep"), _GREP),
    **dict.fromkeys(_set("awk gawk mawk"), _AWK),
    "ls": Program(unsafe="-L --dereference"),
    "wc": Program(unsafe="--files0-from"),
    "du": Program(unsafe="-L --dereference --files0-from", reading="-X --exclude-from"),
    "file": Program(unsafe="-C -f -m -z -Z --compile --files-from --magic-file --uncompress"),
    "strings": Program(),
    "cut": Program(valued="-d -f -c -b --delimiter"),
    "uniq": Program(valued="-f -s -w", most_operands=1),
    "base64": Program(reading="-i --input", writing="-o --output"),
    "tree": Program(unsafe="-o -R -l --fromfile --infofile --gitfile --hintro --houtro"),
    "diff": Program(unsafe="-l --paginate", reading="-X --exclude-from --from-file --to-file", recursive="-r"),
    "date": Program("text", unsafe="-s --set", valued="-d --date", reading="-f -r --file --reference"),
    "sort": Program(
        unsafe="-T --temporary-directory --compress-program --files0-from",
        valued="-k -t -S",
        reading="--random-source",
        writing="-o --output",
    ),
    "sed": Program(unsafe="-i -I -f --in-place --file", valued="-e --expression", script="-e -f --expression --file"),
    "jq": Program(unsafe="-f -L --from-file --library-path --rawfile --slurpfile --run-tests", script="-f"),
    "rg": Program(
        unsafe="-L -z --follow --search-zip --pre --hostname-bin",
        valued=f"{_CONTEXT} -g -t -T -r -E -M -j -d --glob --iglob --type --type-not --replace --context --max-depth",
        reading="-f --file --ignore-file",
        script="-e -f --regexp --file --files --type-list",
    ),
    **dict.fromkeys(_set("tee rmdir unlink shred chmod chown chgrp"), Program("change")),
    "rm": Program("change", recursive="-r -R --recursive"),
    "mkdir": Program("change", valued="-m --mode"),
    "touch": Program("change", valued="-d -t --date", reading="-r --reference"),
    "truncate": Program("change", valued="-s --size", reading="-r --reference"),
    "mv": _MOVE,
    "ln": _MOVE,
    "cp": Program("copy", valued=_MOVE.valued, writing=_MOVE.writing, recursive="-r -R -a --recursive --archive"),
    "install": Program("copy", valued="-m -o -g", writing=_MOVE.writing),
}
TAKE_ANYTHING = _set("echo true false : pwd")
"""Harmless whatever their arguments turn out to be."""
DEFAULT_TO_HERE = _set("ls du tree rg")
VERSION_QUERIES = _set("python python3 node git gcc clang make ruby java rg")
"""Read-only when their only argument is --version."""

_GIT_VIEW = Program(
    unsafe="--ext-diff --show-signature --help", valued="-S -G -L --grep --author", reading="-O", writing="--output"
)
_GIT_LISTS = "-l --list --contains --no-contains --merged --no-merged --points-at"
GIT: dict[str, Program] = {
    **dict.fromkeys(_set("status diff log show shortlog rev-list diff-tree stash_list stash_show"), _GIT_VIEW),
    **dict.fromkeys(_set("rev-parse ls-tree merge-base show-ref for-each-ref check-ignore"), Program(unsafe="--help")),
    **dict.fromkeys(_set("count-objects name-rev worktree_list remote_get-url reflog_show"), _GIT_VIEW),
    "describe": Program(unsafe="--help"),
    "cat-file": Program(unsafe="--help --filters --batch --batch-command"),
    "ls-files": Program(unsafe="--help", reading="-X --exclude-from"),
    "blame": Program(unsafe="--help", valued="-L", reading="-S --contents --ignore-revs-file"),
    "grep": Program(
        unsafe="-O --open-files-in-pager --no-index --untracked --help", valued=_CONTEXT, reading="-f", script="-e -f"
    ),
    "branch": Program(
        "text",
        unsafe="-d -D -m -M -c -C -f -u -t --delete --move --copy --force --set-upstream-to --unset-upstream --track "
        "--edit-description --no-list --help",
        valued="--format --sort",
        needs=_GIT_LISTS,
    ),
    "tag": Program(
        "text",
        unsafe="-a -d -e -f -F -m -s -u -v --annotate --delete --force --file --message --sign --verify --help",
        valued="--format --sort",
        needs=_GIT_LISTS,
    ),
    "remote": Program("text", unsafe="--help", most_operands=0),
    "reflog": Program(unsafe=_GIT_VIEW.unsafe, writing="--output", most_operands=0),
}
GIT_HARMLESS_OPTIONS = _set("--no-pager -P --no-optional-locks --literal-pathspecs")
GIT_VALUED_OPTIONS = _set("-C -c --git-dir --work-tree --namespace --config-env")

FIND_RUNS = _set("-exec -execdir -ok -okdir")
FIND_WRITES = _set("-fprint -fprint0 -fprintf -fls")
FIND_UNSAFE = _set("-delete -L -follow -files0-from -f") | FIND_WRITES


@dataclass(frozen=True, slots=True)
class Wrapper:
    """A program that runs the command that follows its own arguments."""

    switches: str = ""
    valued: str = ""
    operands: int = 0
    transparent: bool = True
    """It adds nothing of its own, as long as it is given no flag but those listed."""


_OPAQUE = Wrapper(transparent=False)
WRAPPERS: dict[str, Wrapper] = {
    **dict.fromkeys(_set("nohup builtin noglob exec"), Wrapper()),
    "command": Wrapper("-p"),
    "time": Wrapper("-p"),
    "nice": Wrapper(valued="-n"),
    "stdbuf": Wrapper(valued="-i -o -e"),
    "env": Wrapper("-i -", valued="-u --unset -C --chdir"),
    "timeout": Wrapper("--foreground --preserve-status -v", "-k -s --kill-after --signal", operands=1),
    "xargs": Wrapper("-0 -r -t --null --no-run-if-empty", "-n -P -L -I -d -s -E --max-args --max-procs"),
    **dict.fromkeys(_set("setsid busybox coproc caffeinate npx bunx uvx pkexec strace parallel"), _OPAQUE),
    **dict.fromkeys(["uv run", "poetry run", "pipenv run", "pdm run", "bundle exec", "npm exec", "pnpm exec"], _OPAQUE),
    **dict.fromkeys(_set("sudo doas"), Wrapper(valued="-u -g -h -p -C -D -R -T -U --user --group", transparent=False)),
    **dict.fromkeys(_set("flock chroot taskset"), Wrapper(valued="-w", operands=1, transparent=False)),
    "ionice": Wrapper(valued="-c -n", transparent=False),
    "watch": Wrapper(valued="-n --interval", transparent=False),
}
SHELLS = _set("sh bash dash zsh ksh fish")
ELEVATORS = _set("sudo sudoedit doas su pkexec")
SYSTEM_FOLDERS = _set("/bin /usr/bin")
HARMLESS_VARIABLES = _set(
    "CI TZ LANG LC_ALL LC_CTYPE LC_COLLATE TERM COLUMNS LINES NO_COLOR FORCE_COLOR NODE_ENV RUST_BACKTRACE RUST_LOG "
    "PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED CGO_ENABLED GOOS GOARCH"
)
STEERING_VARIABLES = _set("HOME PWD IFS CDPATH GLOBIGNORE")
"""The shell itself heeds these when it works out a path."""
HARMLESS_DEVICES = _set("/dev/null /dev/stdin /dev/stdout /dev/stderr /dev/fd/1 /dev/fd/2 /dev/fd/63")

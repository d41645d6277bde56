"""Questions about a repository's worktrees, asked of git afresh each time. Everything here blocks."""

import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from tui_agent.parallel.lanes.dependencies.inventory import without_supplied
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.messages import valid_unicode
from tui_agent.protocol.wording import first_few
from tui_agent.system.git import Git, GitError, Ran, common_dir_of, git_dir_of
from tui_agent.system.project import find_project

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "BISECT_LOG": "bisect",
}
_MOST_NAMED = 10
# `.gitmodules` can hide a moved submodule even from the plumbing.
_EVERY_PATH = ("-z", "--no-renames", "--ignore-submodules=none")


@dataclass(frozen=True, slots=True)
class Worktree:
    path: Path
    head: str
    branch: str | None
    is_gone: bool


def list_worktrees(git: Git) -> list[Worktree]:
    """The main one comes first."""
    found = []
    for block in git.run("worktree", "list", "--porcelain").strip("\n").split("\n\n"):
        facts = dict(line.partition(" ")[::2] for line in block.split("\n"))
        branch = facts.get("branch", "").removeprefix("refs/heads/") or None
        found.append(Worktree(Path(facts["worktree"]).resolve(), facts.get("HEAD", ""), branch, "prunable" in facts))
    # For a submodule or a separate git directory, git gives that directory in place of the main checkout.
    if found[0].head and git_dir_of(found[0].path) is None:
        found[0] = replace(found[0], path=find_project(git.folder).root)
    return found


def verify(folder: Path) -> None:
    """Without its `.git` file, a lane inside the checkout would answer for the checkout."""
    # Git stops at that file, and only the worktree's own settings can then send it elsewhere.
    private = git_dir_of(folder) if folder.resolve() == folder else None
    if private and (private / "commondir").is_file() and not (private / "config.worktree").exists():
        return
    if Git(folder).attempt("rev-parse", "--show-toplevel").text != str(folder):
        raise UserError(f"{folder} is gone, or is no longer a git worktree.")


def current_branch(git: Git) -> str | None:
    return git.attempt("symbolic-ref", "--quiet", "HEAD").text.removeprefix("refs/heads/") or None


def tip_of(git: Git, branch: str) -> str:
    if commit := git.resolve(f"refs/heads/{branch}"):
        return commit
    raise no_such_branch(branch)


def ref_tips(git: Git, *patterns: str) -> dict[str, str]:
    """The commit of each matching ref, by its full name."""
    # A branch's name may hold any space or line break but ASCII's.
    lines = git.run("for-each-ref", "--format=%(refname) %(objectname)", names=patterns).split("\n")
    return dict(line.partition(" ")[::2] for line in lines)


def refs_within(git: Git, commit: str, *refs: str) -> list[str]:
    """Those of the refs that exist, and all of whose history `commit` has."""
    return git.attempt("for-each-ref", "--format=%(refname)", f"--merged={commit}", names=refs).text.split("\n")


def present_name(git: Git, branch: str) -> str:
    """Its own, unless it was renamed. Git moves a branch's log with it, and notes the old name there."""
    if git.resolve(f"refs/heads/{branch}"):
        return branch
    log = git.attempt("log", "--walk-reflogs", "--branches", "--no-show-signature", "--format=%gs").text
    renames = re.findall(r"(?m)^Branch: renamed refs/heads/(\S+) to refs/heads/(\S+)$", log, re.ASCII)
    newest: dict[str, str] = dict(reversed(renames))
    name = branch
    while name in newest:
        name = newest.pop(name)
        if git.resolve(f"refs/heads/{name}"):
            return name
    return branch


def no_such_branch(branch: str) -> UserError:
    return UserError(f"The branch {branch} does not exist, or has no commit yet.")


def git_path(git: Git, name: str) -> Path:
    return git.folder / git.run("rev-parse", "--git-path", name)


def shared_folder(git: Git) -> Path:
    """Where git keeps the refs and objects of all worktrees."""
    return common_dir_of(git.folder) or git.folder / git.run("rev-parse", "--git-common-dir")


def private_folder(git: Git) -> Path:
    """Where git keeps this worktree's index and unfinished operations. A linked one names it in its `.git` file."""
    return git_dir_of(git.folder) or Path(git.run("rev-parse", "--absolute-git-dir"))


def configured_hooks(git: Git, checkout: Path) -> Path | None:
    """Tools such as husky generate an ignored folder. For a lane that lacks it, the checkout's serves."""
    # The last value is the one with which `Git` turns hooks off.
    *paths, _ = git.listed("config", "-z", "--type=path", "--get-all", "core.hooksPath")
    if not paths:
        return None
    own = git.folder / paths[-1]
    return (own if own.exists() else checkout / paths[-1]).resolve()


def is_sparse(git: Git) -> bool:
    has_rules = (private_folder(git) / "info/sparse-checkout").exists()
    return has_rules and git.attempt("config", "--type=bool", "core.sparseCheckout").text == "true"


def is_at(git: Git, branch: str, commit: str) -> bool:
    """Whether the branch is checked out, and points to the commit."""
    found = git.attempt("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--").text
    return found.split("\n")[:2] == [commit, f"refs/heads/{branch}"]


def operation_in(git: Git) -> str | None:
    """What the worktree is in the middle of."""
    private = private_folder(git)
    return next((operation for name, operation in _OPERATIONS.items() if (private / name).exists()), None)


def branch_under_operation(folder: Path) -> str | None:
    """The branch that a rebase or a bisect has left for now, and will return to."""
    if private := git_dir_of(folder):
        for name in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
            with suppress(OSError):
                return os.fsdecode((private / name).read_bytes()).strip().removeprefix("refs/heads/")
    return None


def changed_files(git: Git, *, untracked: bool = False) -> list[str]:
    """Staged or not."""
    return _changed_and_ignored(git, "-unormal" if untracked else "-uno")[0]


def untracked_files(git: Git) -> list[str]:
    """A nested repository is listed as its folder, with a slash. A lane's dependencies are not listed."""
    return own_among(git, git.listed("ls-files", "-z", "--others", "--exclude-standard"))


def ignored_entries(git: Git) -> list[str]:
    """A folder that is ignored as a whole is listed once, with a slash. A lane's dependencies are not listed."""
    return own_among(git, uncommitted_and_ignored(git)[1])


def own_among(git: Git, entries: Sequence[str]) -> list[str]:
    """Without what the lane was given so that its code can run."""
    return without_supplied(git.folder, private_folder(git), entries)


def exclude(git: Git, path: str) -> None:
    """Have git ignore the path in every worktree, by a rule that is not committed."""
    rule = os.fsencode("/" + re.sub(r"[][*?\\]", r"\\\g<0>", path))
    (rules := git_path(git, "info/exclude")).parent.mkdir(exist_ok=True)
    with rules.open("a+b") as file:
        file.seek(0)
        if rule not in file.read().splitlines():
            file.write(b"\n" + rule + b"\n")


def uncommitted_and_ignored(git: Git) -> tuple[list[str], list[str]]:
    """`changed_files` with the untracked ones, and `ignored_entries`, from one walk."""
    return _changed_and_ignored(git, "--ignored=matching", "-unormal")


def _changed_and_ignored(git: Git, *options: str) -> tuple[list[str], list[str]]:
    lines = git.listed("status", "--porcelain", "-z", "--no-renames", *options)
    return [line[3:] for line in lines if line[:2] != "!!"], [line[3:] for line in lines if line[:2] == "!!"]


def submodules(git: Git) -> list[str]:
    entries = git.listed("ls-files", "-z", "--stage")
    return [entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]


def paths_between(git: Git, old: str, new: str) -> list[str]:
    return list(changes_between(git, old, new))


def changes_between(git: Git, old: str, new: str) -> dict[str, str]:
    """Each path with git's letter for its change, such as A for added and D for deleted."""
    fields = git.listed("diff-tree", "-r", "--name-status", *_EVERY_PATH, names=[old, new])
    return dict(zip(fields[1::2], fields[::2], strict=True))


def staged_changes(git: Git) -> dict[str, str]:
    """Each path with its modes and objects before and after, and last the letter for its change."""
    fields = git.listed("diff-index", "--cached", "--raw", *_EVERY_PATH, "HEAD")
    return dict(zip(fields[1::2], fields[::2], strict=True))


def messages(git: Git, tip: str, *without: str) -> list[str]:
    """Of the commits that `tip` has and the others lack, oldest first and without merges."""
    options = ("-z", "--reverse", "--no-merges", "--no-show-signature", "--format=%B")
    found = git.listed("log", *options, names=[tip, *(f"^{other}" for other in without if other)])
    return [valid_unicode(text.strip()) for text in found if text.strip()]


def recent_subjects(git: Git, branch: str, most: int) -> list[str]:
    options = ("-z", "--no-merges", "--no-show-signature", f"--max-count={most}", "--format=%<(200,trunc)%s")
    return [valid_unicode(text.strip()) for text in git.listed("log", *options, names=[f"refs/heads/{branch}"])]


def unpushed(git: Git, tip: str, remote: str) -> tuple[str, ...]:
    options = ("-z", "--topo-order", "--no-show-signature", "--format=%h %s", "--not", f"--remotes={remote}", "--not")
    return tuple(map(valid_unicode, git.listed("log", *options, names=[tip])))


def obstacles_to(git: Git, changes: Mapping[str, str]) -> list[str]:
    """The untracked files, ignored ones too, that these changes would overwrite or delete."""
    deleted = {path for path, letter in changes.items() if letter == "D"}
    found: set[str] = set()
    for path in (path for path, letter in changes.items() if letter == "A"):
        place = git.folder / path
        if place.is_dir() and not place.is_symlink():
            found.update(git.listed("ls-files", "-z", "--others", paths=[path]))
        elif os.path.lexists(place):
            found.add(path)
        else:
            found.update(str(parent) for parent in Path(path).parents if (git.folder / parent).is_file())
    # Where the file system ignores case, a file that is renamed by case alone looks like its own obstacle.
    leaving = {path.lower() for path in deleted}
    return sorted(path for path in found if path.lower() not in leaving)


def merge(git: Git, branch: str, commit: str, *options: str, lock: int | None = None) -> Ran:
    """Merge into `branch`, which is checked out, whatever the user's settings for merging say."""
    return Git(git.folder, {"TUI_AGENT_NO_OPTIONS": ""}).unbroken(
        *(f"--config-env=branch.{branch}.mergeOptions=TUI_AGENT_NO_OPTIONS", "-c", "rerere.enabled=false", "merge"),
        *("--quiet", "--no-edit", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", *options),
        names=[commit],
        lock=lock,
    )


def switch(git: Git, *options: str, to: str) -> None:
    if (ran := git.unbroken("switch", "--quiet", "--no-overwrite-ignore", *options, names=[to])).exit_code:
        raise GitError(f"git switch failed in {git.folder}: {ran.reason}")


def with_folders(paths: Iterable[str]) -> set[str]:
    return {part for path in paths for part in accumulate(path.split("/"), "{}/{}".format)}


def some(names: Sequence[str]) -> str:
    return first_few(names, _MOST_NAMED)


def rescue(git: Git, commit: str) -> str:
    """Keep a commit that is about to lose its last reference. Returns the new one."""
    git.run("update-ref", ref := f"refs/tui-agent/rescued/{time.time_ns()}", commit)
    return ref

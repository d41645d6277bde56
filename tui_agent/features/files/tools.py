"""The file tools."""

import asyncio
import os
from abc import abstractmethod
from pathlib import Path
from typing import Any, TypeVar

from tui_agent.agent.agent import Agent
from tui_agent.agent.tool import Running, Tool, ToolError, ToolOutput
from tui_agent.config.files import stamp_of
from tui_agent.features.files import search
from tui_agent.features.files.arguments import (
    EditArguments,
    FileArguments,
    GlobArguments,
    GrepArguments,
    ReadArguments,
    WriteArguments,
)
from tui_agent.features.files.changes import FileChange
from tui_agent.features.files.disk import fingerprint, missing
from tui_agent.features.files.lookalikes import path_meant
from tui_agent.features.files.notebooks import is_notebook, replaced_in_cells, still_json
from tui_agent.features.files.numbering import has_numbers, without_numbers
from tui_agent.features.files.pdf import read_pdf
from tui_agent.features.files.reading import read_image, read_page
from tui_agent.features.files.seen import SeenFiles, Snapshot, fingerprint_seen
from tui_agent.features.files.splice import replaced, rewritten
from tui_agent.protocol.access import Access, Edits, Reads

FileArgs = TypeVar("FileArgs", bound=FileArguments)
SearchArgs = TypeVar("SearchArgs", bound=GlobArguments)

_GREP_MODES = {"content": "lines", "files_with_matches": "files"}


def _short_name(path: str, agent: Agent) -> str:
    return agent.workspace.show(agent.workspace.locate(path))


def _real_path(path: str, agent: Agent) -> Path:
    return Path(os.path.realpath(agent.workspace.locate(path)))


def _with_path_meant(input: dict[str, Any], agent: Agent) -> dict[str, Any]:
    if isinstance(path := input.get("path"), str) and (meant := path_meant(agent.workspace.locate(path))):
        return {**input, "path": agent.workspace.show(meant)}
    return input


def _without_numbers(fields: Any, path: object, agent: Agent) -> Any:
    """For the text of a write or of an edit."""
    if not (isinstance(fields, dict) and isinstance(path, str)):
        return fields
    texts = {key: fields.get(key) for key in ("content", "old_text", "new_text")}
    copied = {key: text for key, text in texts.items() if isinstance(text, str) and has_numbers(text)}
    if not copied or fingerprint_seen(agent, source := _real_path(path, agent)) is None:
        return fields
    return fields | {key: without_numbers(text, source) for key, text in copied.items()}


class FileTool(Tool[FileArgs]):
    def __init__(self, seen: SeenFiles) -> None:
        self._seen = seen

    def subject(self, args: FileArgs, agent: Agent) -> str:
        return _short_name(args.path, agent)


class ReadFile(FileTool[ReadArguments]):
    name = "read_file"
    description = "Read text, an image, a notebook or a PDF. Every tenth line gets a prefix N→."
    arguments = ReadArguments

    def repair(self, input: dict[str, Any], agent: Agent) -> dict[str, Any]:
        return _with_path_meant(input, agent)

    def access(self, args: ReadArguments, agent: Agent) -> Access:
        return Reads(agent.workspace.locate(args.path))

    def runs_alongside(self, args: ReadArguments) -> bool:
        return True

    async def run(self, args: ReadArguments, call: Running) -> ToolOutput:
        agent = call.agent
        path, takes_images = _real_path(args.path, agent), agent.resolved_model.info.takes_images
        output, snapshot = await asyncio.to_thread(_read, path, self.subject(args, agent), args, takes_images)
        if snapshot:
            self._seen.note(agent, path, snapshot)
        return output


def _read(path: Path, name: str, args: ReadArguments, takes_images: bool) -> tuple[ToolOutput, Snapshot | None]:
    stamp, first = stamp_of(path), args.offset or 1
    if found := read_image(path, name, takes_images):
        image, digest = found
        size = f"{image.width}×{image.height}"
        output = ToolOutput(f"{name} is an image, shown at {size}.", f"image, {size}", images=(image,))
        return output, Snapshot(stamp, digest)
    if pages := read_pdf(path, name, first, args.limit):
        return pages, None
    page = read_page(path, name, first, args.limit)
    snapshot = Snapshot(stamp, page.fingerprint) if page.content is None else Snapshot.of(page.content, stamp)
    return ToolOutput(page.text, page.summary), snapshot


class ChangeTool(FileTool[FileArgs]):
    @abstractmethod
    def transform(self, args: FileArgs, data: bytes | None, path: Path, seen: str | None) -> bytes:
        """`seen` is the fingerprint of the file as the model knows it."""

    async def preview(self, args: FileArgs, agent: Agent) -> str:
        return (await asyncio.to_thread(self._change(args, agent).preview)).text

    async def run(self, args: FileArgs, call: Running) -> ToolOutput:
        agent, change = call.agent, self._change(args, call.agent)
        diff, edited = await asyncio.to_thread(change.apply, agent.workspace.output_dir)
        before, after = await asyncio.to_thread(lambda: (Snapshot.of(edited.before or b""), Snapshot.of(edited.after)))
        is_new = edited.before is None
        news = "" if is_new else await self._seen.news_of(agent, change.path, before)
        # An edit of what the model has not seen gives it no right to overwrite the rest.
        is_whole = is_new or before.digest == fingerprint_seen(agent, change.path)
        self._seen.note(agent, change.path, after, is_whole=is_whole)
        text = f"Saved {change.name} ({diff.summary})." + (f"\nBefore this edit, {news}" if news else "")
        return ToolOutput(text, diff.summary, diff.text, data=edited)

    def _change(self, args: FileArgs, agent: Agent) -> FileChange:
        path = _real_path(args.path, agent)
        seen = fingerprint_seen(agent, path)
        return FileChange(path, self.subject(args, agent), lambda data: self.transform(args, data, path, seen))


class WriteFile(ChangeTool[WriteArguments]):
    name = "write_file"
    description = "Create a file and its folders, or replace one that you have read."
    arguments = WriteArguments

    def repair(self, input: dict[str, Any], agent: Agent) -> dict[str, Any]:
        return dict(_without_numbers(input, input.get("path"), agent))

    def access(self, args: WriteArguments, agent: Agent) -> Access:
        return Edits(agent.workspace.locate(args.path))

    def transform(self, args: WriteArguments, data: bytes | None, path: Path, seen: str | None) -> bytes:
        if data is not None and seen is None:
            raise ToolError(f"{args.path} exists and you have not read it. Read it with read_file first.")
        if data is not None and seen != fingerprint(data):
            raise ToolError(f"{args.path} has changed since you read it. Use edit_file, or read it again first.")
        after = rewritten(data, args.content)
        return still_json(data, after) if is_notebook(path.name) else after


class EditFile(ChangeTool[EditArguments]):
    name = "edit_file"
    description = (
        "Replace old_text: an exact match, once unless replace_all. Needs no read. Or give edits: all or none apply."
    )
    arguments = EditArguments

    def repair(self, input: dict[str, Any], agent: Agent) -> dict[str, Any]:
        input = _with_path_meant(input, agent)
        if isinstance(edits := input.get("edits"), list):
            input = {**input, "edits": [_without_numbers(edit, input.get("path"), agent) for edit in edits]}
        return dict(_without_numbers(input, input.get("path"), agent))

    def access(self, args: EditArguments, agent: Agent) -> Access:
        is_unread = "\0" in args.path or not self._seen.is_as_seen(agent, _real_path(args.path, agent))
        return Edits(agent.workspace.locate(args.path), also_reads=is_unread)

    async def preview(self, args: EditArguments, agent: Agent) -> str:
        try:
            return await super().preview(args, agent)
        except ToolError:
            # The error tells what the file holds, so it must wait for the consent to read it.
            path = agent.workspace.locate(args.path)
            read = agent.services.gate.judge(ReadFile.name, Reads(path), agent.mode, agent.workspace)
            if self.access(args, agent) == Edits(path) or read.action == "allow":
                raise
            return ""

    def transform(self, args: EditArguments, data: bytes | None, path: Path, seen: str | None) -> bytes:
        if data is None:
            raise missing(path, args.path)
        replace = replaced_in_cells if is_notebook(path.name) else replaced
        for number, edit in enumerate(args.steps, 1):
            try:
                data = replace(data, edit.old_text, edit.new_text, edit.replace_all)
            except ToolError as error:
                if len(args.edits) < 2:
                    raise
                raise ToolError(f"Edit {number} of {len(args.edits)} failed, so none was applied: {error}") from None
        return data


class SearchTool(Tool[SearchArgs]):
    def repair(self, input: dict[str, Any], agent: Agent) -> dict[str, Any]:
        return _with_path_meant(input, agent)

    def subject(self, args: SearchArgs, agent: Agent) -> str:
        where = _short_name(args.path, agent)
        return args.pattern if where == "." else f"{args.pattern} in {where}"

    def access(self, args: SearchArgs, agent: Agent) -> Access:
        return Reads(agent.workspace.locate(args.path), is_search=True)

    def runs_alongside(self, args: SearchArgs) -> bool:
        return True


class Grep(SearchTool[GrepArguments]):
    name = "grep"
    description = "Search files for a regex; gives path:line:text. glob narrows the files. Obeys .gitignore."
    arguments = GrepArguments

    def repair(self, input: dict[str, Any], agent: Agent) -> dict[str, Any]:
        """Takes grep's own flags, as Claude Code's tool does."""
        input = {key: value for key, value in super().repair(input, agent).items() if key != "-n"}
        if isinstance(input.get("-i"), bool) and isinstance(input.get("pattern"), str) and input.pop("-i"):
            input["pattern"] = f"(?i){input['pattern']}"
        if around := [input.pop(flag) for flag in ("-A", "-B", "-C") if type(input.get(flag)) is int]:
            input.setdefault("context", max(around))
        if mode := _GREP_MODES.get(str(input.get("mode"))):
            input["mode"] = mode
        return input

    async def run(self, args: GrepArguments, call: Running) -> ToolOutput:
        workspace = call.agent.workspace
        return await search.grep(workspace, args.pattern, args.path, args.glob, call.may_read, args.context, args.mode)


class Glob(SearchTool[GlobArguments]):
    name = "glob"
    description = "List the files that match a glob such as src/**/*.{ts,js}; with no slash, names at any depth."
    arguments = GlobArguments

    async def run(self, args: GlobArguments, call: Running) -> ToolOutput:
        return await search.glob(call.agent.workspace, args.pattern, args.path, call.may_read)

"""Writes hooks in either dialect, with commands that reply or record."""

import json
import shlex


def claude_hooks(folder, **events):
    """Each event gets a command, an entry (which may hold its group's `matcher`), or a list of those."""

    def group(entry):
        entry = {"command": entry} if isinstance(entry, str) else dict(entry)
        return {"matcher": entry.pop("matcher", ""), "hooks": [{"type": "command", **entry}]}

    listed = {event: each if isinstance(each, list) else [each] for event, each in events.items()}
    settings = {"hooks": {event: [group(entry) for entry in entries] for event, entries in listed.items()}}
    (folder / ".claude").mkdir(exist_ok=True)
    (folder / ".claude/settings.json").write_text(json.dumps(settings))


def simple_hooks(folder, matcher="", **events):
    hooks = {event: [{"matcher": matcher, "command": command}] for event, command in events.items()}
    (folder / ".hooks.json").write_text(json.dumps({"hooks": hooks}))


def prints(**reply):
    return f"echo {shlex.quote(json.dumps(reply))}"


def specific(**fields):
    return prints(hookSpecificOutput=fields)


RECORD = "cat >> heard.jsonl"


def heard(folder):
    return [json.loads(line) for line in (folder / "heard.jsonl").read_text().splitlines()]

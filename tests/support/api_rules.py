"""What the Messages API refuses, how it binds thinking to a conversation, and how it caches prompts."""

import hashlib
import json
import marshal
import re
from dataclasses import dataclass
from functools import lru_cache

CHARS_PER_TOKEN = 4
IMAGE_TOKENS = 1_000
MIN_CACHED_TOKENS = 512
CACHE_LOOKBACK = 20
THINKING = ("thinking", "redacted_thinking")
FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream", "thinking", "output_config"}
FIELDS |= {"cache_control", "metadata", "stop_sequences"}
BLOCK_FIELDS = {
    "text": {"text"},
    "tool_use": {"id", "name", "input"},
    "tool_result": {"tool_use_id", "content", "is_error"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
    "image": {"source"},
}


class Refused(Exception):
    """The API would answer 400 with this text."""


def require(condition, text):
    if not condition:
        raise Refused(text)


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def prompt_chars(text):
    """The size of a part of the prompt, as JSON. An image counts the same whatever its bytes."""
    rest, images = re.subn(r'"data": "[A-Za-z0-9+/=]+"', "", text)
    return len(rest) + images * IMAGE_TOKENS * CHARS_PER_TOKEN


def turns_of(body):
    """(role, blocks) pairs, with neighbours of one role merged as the API merges them."""
    turns = []
    for message in body["messages"]:
        blocks = blocks_of(message["content"])
        require(message["role"] in ("user", "assistant"), f"messages: unexpected role {message['role']!r}")
        require(blocks, "messages: all messages must have non-empty content")
        if turns and turns[-1][0] == message["role"]:
            turns[-1][1].extend(blocks)
        else:
            turns.append((message["role"], list(blocks)))
    return turns


@dataclass
class Unit:
    """A tool or a block, with the hashes and size of the prompt up to its end."""

    block: dict
    tokens: int
    cache_key: str
    binding: str
    """Leaves thinking out, since a client may drop that."""
    turn_binding: str
    """The binding at the start of its message."""


@lru_cache(maxsize=256)
def _measure(role, packed):
    """A block's size and hash. Each request repeats the tools and the history, and `marshal` makes the cheapest key."""
    text = role + json.dumps(marshal.loads(packed), sort_keys=True, ensure_ascii=False)
    require(not re.search("[\ud800-\udfff]", text), "The request body is not valid JSON: no low surrogate")
    return prompt_chars(text), digest(text)


def units_of(body):
    units, chars, binding = [], 0, ""
    settings = json.dumps([body.get(key) for key in ("thinking", "output_config", "tool_choice")], sort_keys=True)
    cache_key = body["model"]
    for role, blocks in [
        ("tools", body.get("tools", [])),
        ("system", blocks_of(body.get("system", []))),
        *turns_of(body),
    ]:
        turn_binding = binding
        for block in blocks:
            content = {key: value for key, value in block.items() if key != "cache_control"}
            size, hashed = _measure(role, marshal.dumps(content, 2))
            chars += size
            cache_key = digest(cache_key + hashed + (settings if role in ("user", "assistant") else ""))
            if block.get("type") not in THINKING:
                binding = digest(binding + hashed)
            units.append(Unit(block, chars // CHARS_PER_TOKEN, cache_key, binding, turn_binding))
    return units


def seal_of(block):
    return block.get("signature", block.get("data", ""))


class Signer:
    """Signs the thinking of one reply. It keeps no state elsewhere, so another server accepts the signatures."""

    def __init__(self, units):
        self._binding = units[-1].binding
        earlier = [seal_of(unit.block) for unit in units if unit.block.get("type") in THINKING]
        self._previous = earlier[-1] if earlier else ""

    def sign(self, text):
        self._previous = f"{digest(text)}.{self._binding}.{digest(self._previous)}"
        return self._previous


class PromptCache:
    def __init__(self):
        self._keys = set()

    def usage(self, body, units):
        marks = [index for index, unit in enumerate(units) if "cache_control" in unit.block]
        if "cache_control" in body:
            marks.append(len(units) - 1)
        read = max((self._longest_hit(units, mark) for mark in marks), default=0)
        kept = [units[mark] for mark in marks if units[mark].tokens >= MIN_CACHED_TOKENS]
        self._keys.update(unit.cache_key for unit in kept)
        written = max([read, *(unit.tokens for unit in kept)]) - read
        return {
            "input_tokens": units[-1].tokens - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }

    def _longest_hit(self, units, mark):
        steps, later_kind = 0, None
        for unit in reversed(units[: mark + 1]):
            kind = unit.block.get("type")
            steps += not (kind == later_kind and kind in ("tool_use", "tool_result"))
            later_kind = kind
            if steps > CACHE_LOOKBACK:
                break
            if unit.cache_key in self._keys:
                return unit.tokens
        return 0


def check(body):
    """Return the request's units, or raise `Refused`."""
    try:
        require(body["messages"], "messages: at least one message is required")
        require(len(body["messages"]) <= 100_000, "messages: at most 100000 messages are allowed")
        units = units_of(body)
        _check_settings(body)
        _check_tools(body.get("tools", []))
        turns = turns_of(body)
        for block in [*blocks_of(body.get("system", [])), *(block for _, blocks in turns for block in blocks)]:
            _check_block(block)
        _check_pairing(turns)
        _check_thinking(units)
        _check_marks(body, units)
    except (KeyError, TypeError, AttributeError) as error:
        raise Refused(f"a field is missing or has the wrong type: {error!r}") from error
    return units


def _check_settings(body):
    require(body.keys() <= FIELDS, f"{sorted(body.keys() - FIELDS)}: Extra inputs are not permitted")
    require(body["max_tokens"] >= 1, "max_tokens: must be at least 1")
    require(body.get("stream"), "this server only streams")
    effort = body.get("output_config", {}).get("effort")
    require(effort in (None, "low", "medium", "high", "xhigh", "max"), f"output_config.effort: {effort!r} is unknown")
    thinking = body.get("thinking", {})
    if thinking.get("type") == "enabled":
        require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "thinking.budget_tokens: out of range")
    choice = body.get("tool_choice", {}).get("type")
    require(choice is None or body.get("tools"), "tool_choice: may only be given with tools")
    named = re.search(r"claude-([a-z]+)-(\d)(?:-(\d)\b)?", body["model"])
    if not named:
        return
    version = (int(named[2]), int(named[3] or 0))
    can_disable = version < (5, 5) or named[1] == "haiku"
    allowed = {None: True, "enabled": version < (4, 7), "adaptive": version > (4, 5), "disabled": can_disable}
    require(allowed.get(thinking.get("type")), f"thinking.type: {thinking} is not supported for this model")
    require(version != (4, 6) or effort != "xhigh", "This model does not support effort level 'xhigh'.")
    require(version < (5, 5) or choice not in ("any", "tool"), "tool_choice: not supported for this model")
    if (named[1], version) == ("haiku", (4, 5)):
        require(effort is None, "output_config.effort: not supported for this model")
        require(body["max_tokens"] <= 64_000, "max_tokens: more than this model allows")
    require(body["max_tokens"] <= 128_000, "max_tokens: more than this model allows")


def _check_tools(tools):
    require(len({tool["name"] for tool in tools}) == len(tools), "tools: Tool names must be unique")
    for tool in tools:
        if tool.get("type") == "web_search_20250305":
            continue
        name, schema = tool["name"], tool["input_schema"]
        require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"tools: name {name!r}: String should match pattern")
        require(schema.get("type") == "object", f"tools: {name}: input_schema must be of type object")
        require(not schema.keys() & {"oneOf", "anyOf", "allOf"}, f"tools: {name}: input_schema has a top-level union")


def _check_block(block):
    kind = block["type"]
    extra = block.keys() - BLOCK_FIELDS.get(kind, block.keys()) - {"type", "cache_control"}
    require(not extra, f"{kind}: {sorted(extra)}: Extra inputs are not permitted")
    if kind == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    elif kind == "tool_use":
        require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), "tool_use.id: String should match pattern")
        require(block["name"], "tool_use.name: String should have at least 1 character")
        require(isinstance(block["input"], dict), "tool_use.input: Input should be a valid dictionary")
    elif kind == "tool_result":
        inner = blocks_of(block.get("content") or [])
        if block.get("is_error"):
            require(inner, "tool_result: content cannot be empty if `is_error` is true")
            require(all(part["type"] == "text" for part in inner), "tool_result: an error must be text only")
        for part in inner:
            _check_block(part)
    elif kind == "image":
        source = block["source"]
        require(re.fullmatch("image/(jpeg|png|gif|webp)", source["media_type"]), "image: unsupported media_type")
        require(0 < len(source["data"]) <= 10 * 2**20, "image: empty, or exceeds 10 MB")


def _check_pairing(turns):
    require(turns[-1][0] == "user", "The conversation must end with a user message")
    seen, waiting = set(), []
    for role, blocks in turns:
        foreign = ("tool_result",) if role == "assistant" else ("tool_use", *THINKING)
        require(all(block["type"] not in foreign for block in blocks), f"a {role} message holds one of {foreign}")
        answers = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(set(answers) <= set(waiting), f"unexpected `tool_use_id` found in `tool_result` blocks: {answers}")
        require(len(set(answers)) == len(answers), f"each tool_use must have a single result: {answers}")
        missing = set(waiting) - {block.get("tool_use_id") for block in blocks[: len(answers)]}
        require(not missing, f"`tool_use` ids were found without `tool_result` blocks immediately after: {missing}")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for call_id in waiting:
            require(call_id not in seen, f"`tool_use` ids must be unique: {call_id}")
            seen.add(call_id)


def _check_thinking(units):
    previous = None
    for unit in units:
        if unit.block.get("type") not in THINKING:
            continue
        seal = seal_of(unit.block)
        require(seal.count(".") == 2, "Invalid `signature` in `thinking` block")
        text, binding, follows = seal.split(".")
        require(text == digest(unit.block.get("thinking", "")), "`thinking` blocks cannot be modified")
        require(
            binding == unit.turn_binding and (previous is None or follows == digest(previous)),
            "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
        )
        previous = seal


def _check_marks(body, units):
    marked = [unit.block for unit in units if "cache_control" in unit.block]
    require(all(block.get("type") not in THINKING for block in marked), "cache_control cannot be set on thinking")
    marks = [holder["cache_control"] for holder in [*marked, body] if "cache_control" in holder]
    require(len(marks) <= 4, "A maximum of 4 blocks with cache_control may be provided")
    lives = [mark.get("ttl", "5m") for mark in marks]
    require(lives == sorted(lives), "a cache_control with ttl 1h must not come after one with 5m")

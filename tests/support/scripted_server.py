"""A stand-in for the Messages API on loopback. It plays a script, and refuses what the real one refuses.

with ScriptedServer() as server:
    server.script(["Let me look.", call("read_file", path="a.py")], "Done.")
    ...  # run the product with server.url and server.key
    assert not server.results()[0]["is_error"]
    assert server.violations == []
"""

import json
import math
import select
import socket
import threading
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from tests.support.api_rules import CHARS_PER_TOKEN, PromptCache, Refused, Signer, blocks_of, check

KEY = "test-key"
MAX_BODY_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Block:
    kind: str
    text: str = ""
    name: str = ""
    id: str | None = None
    signed: bool = True
    until: threading.Event | None = None


DROP = Block("drop")
"""Cuts the connection."""
END_EARLY = Block("end_early")
"""Ends the body cleanly, but without `message_stop`."""


def call(name, /, **arguments):
    return raw_call(name, json.dumps(arguments))


def raw_call(name, partial_json, id=None):
    return Block("tool_use", partial_json, name, id)


def think(text, signed=True):
    """With `signed=False` the block is cut before its signature."""
    return Block("thinking", text, signed=signed)


def redacted():
    return Block("redacted_thinking")


def stream_error(type="overloaded_error", message="Overloaded"):
    return Block("error", message, type)


def hold(until):
    """Stalls until the event is set or the client leaves."""
    return Block("hold", until=until)


def raw_event(type, /, **fields):
    """Sends one event as it is, to play a server with quirks."""
    return Block("event", json.dumps(fields), type)


class Reply:
    """`usage` overrides fields by their wire names. Deltas have `chunk` characters and come `delay` seconds apart."""

    def __init__(self, *blocks, stop=None, usage=None, chunk=64, delay=0.0, stop_details=None):
        self.blocks = [Block("text", block) if isinstance(block, str) else block for block in blocks]
        self.stop = stop or ("tool_use" if any(block.kind == "tool_use" for block in self.blocks) else "end_turn")
        self.usage = usage or {}
        self.chunk = chunk
        self.delay = delay
        self.stop_details = stop_details
        self.tokens = sum(len(block.text) for block in self.blocks) // CHARS_PER_TOKEN + 1


@dataclass(frozen=True)
class Status:
    code: int
    type: str = "api_error"
    message: str = "Scripted failure"
    headers: dict = field(default_factory=dict)
    error_code: str | None = None
    body: dict | list | None = None
    """Sent as it is, in place of the format's usual error."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    stream_type = "text/event-stream"

    def log_message(self, *_):
        pass

    def do_GET(self):
        if not self.server.takes_key({name.lower(): value for name, value in self.headers.items()}):
            self._send_status(Status(401, "authentication_error", "invalid API key"))
        elif self.path.partition("?")[0] == "/v1/models" and self.server.models:
            self._send_status(Status(200, body={"data": [{"id": each} for each in self.server.models]}))
        else:
            self._send_status(Status(404, "not_found_error", "Not found"))

    def do_POST(self):
        size = int(self.headers["content-length"])
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionAbortedError("the client left while it was sending")
        admitted = self.server.admit(self.path, {name.lower(): value for name, value in self.headers.items()}, data)
        reply = admitted if isinstance(admitted, Status) else self.server.next_reply(admitted[0])
        if isinstance(reply, Status):
            self._send_status(reply)
            return
        self._send_head(200, {"content-type": self.stream_type, "transfer-encoding": "chunked"})
        self.stream(reply, *admitted)
        self.wfile.write(b"0\r\n\r\n")

    def _send_head(self, code, headers):
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send_status(self, status):
        data = json.dumps(status.body or self.server.error_body(status)).encode()
        self._send_head(status.code, {"content-type": "application/json", "content-length": len(data)} | status.headers)
        self.wfile.write(data)

    def event(self, name, /, **fields):
        self.send_chunk(f"event: {name}\ndata: {json.dumps({'type': name} | fields)}\n\n")

    def send_chunk(self, text):
        data = text.encode() if isinstance(text, str) else text
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def stream(self, reply, body, units, usage):
        usage = usage | {"output_tokens": reply.tokens} | reply.usage
        message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": body["model"]}
        self.event("message_start", message=message | {"content": [], "usage": usage | {"output_tokens": 1}})
        self.event("ping")
        signer, index = Signer(units), 0
        for block in reply.blocks:
            match block.kind:
                case "drop":
                    raise ConnectionAbortedError("scripted")
                case "end_early":
                    return
                case "error":
                    self.event("error", error={"type": block.name, "message": block.text})
                    return
                case "hold":
                    self.hold(block.until)
                case "event":
                    self.event(block.name, **json.loads(block.text))
                case _:
                    self._send_block(index, block, reply, signer)
                    index += 1
        delta = {"stop_reason": reply.stop, "stop_details": reply.stop_details}
        self.event("message_delta", delta=delta, usage={"output_tokens": usage["output_tokens"]})
        self.event("message_stop")

    def _send_block(self, index, block, reply, signer):
        delta_type, key = f"{block.kind}_delta", block.kind
        match block.kind:
            case "tool_use":
                call_id = f"toolu_{uuid.uuid4().hex[:20]}" if block.id is None else block.id
                start = {"id": call_id, "name": block.name, "input": {}}
                delta_type, key = "input_json_delta", "partial_json"
            case "thinking":
                start = {"thinking": "", "signature": ""}
            case "redacted_thinking":
                start = {"data": signer.sign("")}
            case _:
                start = {"text": ""}
        self.event("content_block_start", index=index, content_block={"type": block.kind} | start)
        for offset in range(0, len(block.text), reply.chunk):
            if reply.delay:
                self.server.closing.wait(reply.delay)
            piece = block.text[offset : offset + reply.chunk]
            self.event("content_block_delta", index=index, delta={"type": delta_type, key: piece})
        if not block.signed:
            return
        if block.kind == "thinking":
            delta = {"type": "signature_delta", "signature": signer.sign(block.text)}
            self.event("content_block_delta", index=index, delta=delta)
        self.event("content_block_stop", index=index)

    def hold(self, until):
        self.server.holding.set()
        poller = select.poll()
        poller.register(self.connection, select.POLLIN)
        while not until.wait(0.005):
            # A client sends nothing while it waits, so anything readable is its hanging up.
            if poller.poll(0):
                self.server.client_left.set()
                raise ConnectionAbortedError("the client left")


class ScriptedServer:
    """A wrong key gets 401 and a prompt past `window` gets 400. Neither is a violation or uses up a reply."""

    provider, handler = "anthropic", Handler

    def __init__(self, *, key=KEY, window=1_000_000, port=0, most_deltas=None):
        self.key = key
        """None accepts any key, or none."""
        self.window = window
        self.most_deltas = most_deltas
        """For each block of a reply that is not given as a `Reply`."""
        self.models = []
        """The ids that it lists."""
        self.workspace = None
        """If set, the key spans several, and a request must name this one."""
        self.unknown_fields = {}
        """A field's name, and the words in which a request that has it is refused. That is no violation."""
        self.refusals = 0
        self.respond = None
        """`respond(body) -> reply` overrides the queue. It runs on the connection's thread, and may block."""
        self.requests = []
        self.headers = []
        """Of each request, with names in lower case."""
        self.violations = []
        self.connections = []
        """Every socket accepted so far."""
        self.holding = threading.Event()
        """Set once a reply has reached a `hold`."""
        self.client_left = threading.Event()
        """Set once a client has hung up on a `hold`."""
        self.closing = threading.Event()
        self._replies = deque()
        self._cache = PromptCache()
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", port))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._acceptor = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self):
        self._acceptor.start()
        return self

    def __exit__(self, *_):
        if self.closing.is_set():
            return
        self.closing.set()
        # Closing a listener does not wake its accept() on every system; a connection does.
        socket.create_connection(("127.0.0.1", self.port)).close()
        self._acceptor.join()
        self._listener.close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @property
    def environment(self):
        """The variables that point the product here."""
        return {"ANTHROPIC_API_KEY": self.key, "ANTHROPIC_BASE_URL": self.url}

    def script(self, *replies):
        self._replies.extend(replies)

    @property
    def unplayed(self):
        return len(self._replies)

    def results(self, request=-1):
        """The tool results in a request's last message: `tool_use_id`, `content` (a str) and `is_error`."""
        return [
            {
                "tool_use_id": block["tool_use_id"],
                "content": _text_of(block.get("content", "")),
                "is_error": block.get("is_error", False),
            }
            for block in blocks_of(self.requests[request]["messages"][-1]["content"])
            if block["type"] == "tool_result"
        ]

    def last_text(self, request=-1):
        """All text of a request's last message, that of tool results too."""
        return _text_of(self.requests[request]["messages"][-1]["content"])

    def system_text(self, request=-1):
        return _text_of(self.requests[request].get("system", ""))

    def tool_names(self, request=-1):
        return [tool["name"] for tool in self.requests[request].get("tools", [])]

    def _accept(self):
        while True:
            connection, address = self._listener.accept()
            if self.closing.is_set():
                connection.close()
                return
            self.connections.append(connection)
            threading.Thread(target=self._serve, args=(connection, address), daemon=True).start()

    def _serve(self, connection, address):
        with connection, suppress(OSError):
            self.handler(connection, address, self)

    def admit(self, path, headers, data):
        """Return the request's body, units and usage, or the `Status` that refuses it."""
        if path.partition("?")[0] != "/v1/messages":
            return Status(404, "not_found_error", "Not found")
        if len(data) > MAX_BODY_BYTES:
            return Status(413, "request_too_large", "Request exceeds the maximum size")
        try:
            body = json.loads(data, parse_constant=_refuse_constant)
            with self._lock:
                self.headers.append(headers)
                self.requests.append(body)
            if not self.takes_key(headers):
                return Status(401, "authentication_error", "invalid API key")
            if self.workspace and headers.get("anthropic-workspace-id") != self.workspace:
                text = "anthropic-workspace-id is required when authenticating with an identity-linked API key"
                return Status(400, "invalid_request_error", text)
            if refusal := self.refuse_unknown(data):
                return refusal
            units = check(body)
        except (Refused, ValueError) as error:
            return self.violation(str(error))
        if units[-1].tokens > self.window:
            text = f"prompt is too long: {units[-1].tokens} tokens > {self.window} maximum"
            return Status(400, "invalid_request_error", text)
        with self._lock:
            return body, units, self._cache.usage(body, units)

    def takes_key(self, headers):
        return self.key is None or headers.get("authorization") == f"Bearer {self.key}"

    def refuse_unknown(self, data):
        for name, text in self.unknown_fields.items():
            if f'"{name}":'.encode() in data:
                self.refusals += 1
                return Status(400, "invalid_request_error", text)
        return None

    def next_reply(self, body):
        try:
            reply = self.respond(body) if self.respond else self._replies.popleft()
        except Exception as error:
            return self.violation(f"respond raised {error!r}" if self.respond else "the script has no reply left")
        if isinstance(reply, Reply | Status):
            return reply
        reply = Reply(*reply) if isinstance(reply, list | tuple) else Reply(reply)
        if self.most_deltas:
            reply.chunk = max([reply.chunk, *(math.ceil(len(each.text) / self.most_deltas) for each in reply.blocks)])
        return reply

    def error_body(self, status):
        details = {"details": {"error_code": status.error_code}} if status.error_code else {}
        return {"type": "error", "error": {"type": status.type, "message": status.message} | details}

    def violation(self, text):
        self.violations.append(text)
        return Status(400, "invalid_request_error", text)


def _refuse_constant(name):
    raise Refused(f"The request body is not valid JSON: {name}")


def _text_of(content):
    return "\n".join(block.get("text") or _text_of(block.get("content", [])) for block in blocks_of(content))

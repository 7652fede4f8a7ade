"""The four wire protocols in which clients talk to a model: just enough of each to stream one reply."""

import json

from tests.support.real_clients.steps import Say

_SPOKEN = ("text", "content", "output", "error", "parts", "functionResponse", "response")


class Protocol:
    """Reads a request, and writes a `Say` or a `ToolCall` as server-sent events."""

    conversation = "messages"

    def tools(self, request):
        return [tool["name"] for tool in request.get("tools", ())]

    def is_the_models(self, message):
        return message.get("role") == "assistant"

    def heard(self, request):
        """The text that the client has added since the model last spoke."""
        added = []
        for message in request[self.conversation]:
            added = [] if self.is_the_models(message) else [*added, message]
        return "\n".join(_words(added))

    def stream(self, reply, id):
        raise NotImplementedError


class AnthropicMessages(Protocol):
    def stream(self, reply, id):
        if isinstance(reply, Say):
            opening, stop = {"type": "text", "text": ""}, "end_turn"
            body = {"type": "text_delta", "text": reply.text}
        else:
            opening, stop = (
                {"type": "tool_use", "id": f"toolu_{id}", "name": reply.name, "input": {}},
                "tool_use",
            )
            body = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        tokens = {"input_tokens": 10, "output_tokens": 10}
        envelope = {
            "type": "message",
            "id": f"msg_{id}",
            "role": "assistant",
            "model": "script",
            "content": [],
        }
        yield _named("message_start", message={**envelope, "usage": tokens})
        yield _named("content_block_start", index=0, content_block=opening)
        yield _named("content_block_delta", index=0, delta=body)
        yield _named("content_block_stop", index=0)
        yield _named("message_delta", delta={"stop_reason": stop}, usage=tokens)
        yield _named("message_stop")


class OpenAiResponses(Protocol):
    conversation = "input"

    def tools(self, request):
        return [tool.get("name", tool["type"]) for tool in request.get("tools", ())]

    def is_the_models(self, message):
        return super().is_the_models(message) or message.get("type") in ("function_call", "custom_tool_call")

    def stream(self, reply, id):
        if isinstance(reply, Say):
            item = {"type": "message", "role": "assistant"}
            item["content"] = [{"type": "output_text", "text": reply.text}]
        else:
            item = {"call_id": f"call_{id}", "name": reply.name}
            if reply.namespace:
                item["namespace"] = reply.namespace
            if isinstance(reply.arguments, str):
                item.update(type="custom_tool_call", input=reply.arguments)
            else:
                item.update(type="function_call", arguments=json.dumps(reply.arguments))
        yield _named("response.created", response={"id": id})
        yield _named("response.output_item.done", item=item)
        yield _named("response.completed", response={"id": id})


class OpenAiChat(Protocol):
    def tools(self, request):
        return [tool[tool["type"]]["name"] for tool in request.get("tools", ())]

    def stream(self, reply, id):
        def chunk(**choice):
            return _unnamed(
                id=id, object="chat.completion.chunk", created=0, model="script", choices=[choice]
            )

        if isinstance(reply, Say):
            said, finish = {"content": reply.text}, "stop"
        else:
            function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
            said = {
                "tool_calls": [{"type": "function", "index": 0, "id": f"call_{id}", "function": function}]
            }
            finish = "tool_calls"
        yield chunk(index=0, delta={"role": "assistant", **said})
        yield chunk(index=0, delta={}, finish_reason=finish)
        yield "data: [DONE]\n\n"


class GoogleContent(Protocol):
    conversation = "contents"

    def tools(self, request):
        groups = request.get("tools", ())
        return [tool["name"] for group in groups for tool in group.get("functionDeclarations", ())]

    def is_the_models(self, message):
        return message.get("role") == "model"

    def stream(self, reply, id):
        if isinstance(reply, Say):
            parts = [{"text": reply.text}]
        else:
            parts = [{"functionCall": {"name": reply.name, "args": reply.arguments}}]
        yield _unnamed(candidates=[{"finishReason": "STOP", "content": {"role": "model", "parts": parts}}])


def _named(kind, **fields):
    return f"event: {kind}\n" + _unnamed(type=kind, **fields)


def _unnamed(**fields):
    return f"data: {json.dumps(fields)}\n\n"


def _words(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _words(each)
    elif isinstance(value, dict):
        yield from _words([value.get(key) for key in _SPOKEN])

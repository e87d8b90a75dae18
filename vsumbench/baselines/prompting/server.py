"""Asking an OpenAI-compatible server. Nothing here needs torch."""

import base64
import io
import ipaddress
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from vsumbench.baselines.prompting.settings import KEY_VARIABLE, LlmSettings, api_key
from vsumbench.builders.journal import brief
from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError, VsumbenchError, require_extra
from vsumbench.modeling.chat import Answer, Message
from vsumbench.modeling.hub import require_online

_FILTERED = ("content_filter", "content_policy_violation")  # codes of an error that is a refusal of one request


class ServerChat:
    def __init__(self, url: str, settings: LlmSettings) -> None:
        require_extra("llm", "openai")
        import openai

        self._url, self._settings, self._key = url, settings, api_key()
        is_here = _is_loopback(urlsplit(url).hostname or "")
        if not is_here:
            require_online(f"the server at {url}")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} has a character that no key has. Set it again.")
        # A redirect, or a proxy for this machine's own server, would lead to an address that the user did not give.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_here)
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",  # given none, the client would take OPENAI_API_KEY
            timeout=settings.timeout,
            max_retries=settings.retries,
            http_client=http,
        )
        # These come from OPENAI_ variables, which are meant for another server and may hold its secrets.
        self._client.organization = self._client.project = None
        self._client._custom_headers = {}

    def close(self) -> None:
        self._client.close()

    def answer(self, messages: Sequence[Message], max_tokens: int) -> Answer:
        """A refusal is an answer. Any other fault is raised, and so is asked again by the next run."""
        import openai

        conversation: Any = [{"role": role, "content": _content(parts)} for role, parts in messages]
        fields = {"temperature": 0, "max_completion_tokens": max_tokens} | self._settings.request
        body = {name: value for name, value in fields.items() if value is not None}
        try:
            create = self._client.chat.completions.create
            return self._read(create(model=self._settings.model, messages=conversation, extra_body=body))
        except openai.APIStatusError as error:
            if error.code in _FILTERED:
                return Answer("", 0, 0, is_refused=True)
            fault = self._explained(error.status_code, error.response.text)
        except openai.APITimeoutError:
            fault = f"gave no answer in {self._settings.timeout:g} s. Raise the setting timeout, or lower concurrency"
        except openai.APIConnectionError as error:
            fault = f"cannot be reached ({brief(self._hidden(str(error.__cause__)))}). Check that it runs"
        except (AttributeError, LookupError, TypeError, ValueError):
            fault = "answered with something that is no chat completion. Check the url, which often ends in /v1"
        # Raised out here, so that no traceback holds the client's error, which may repeat the key.
        raise VsumbenchError(f"The server at {self._url} {fault}. Every answer so far is kept for the next run.")

    def _read(self, completion: Any) -> Answer:
        choice = completion.choices[0]
        refusal = choice.message.refusal
        tokens = (int(getattr(completion.usage, name, 0) or 0) for name in ("prompt_tokens", "completion_tokens"))
        return Answer(
            self._hidden(refusal or choice.message.content or "").strip(),
            next(tokens),
            next(tokens),
            is_cut_off=choice.finish_reason == "length",
            is_refused=bool(refusal) or choice.finish_reason == "content_filter",
        )

    def _explained(self, status: int, body: str) -> str:
        if status in (401, 403):  # their text often has a part of the key
            return f"refused access ({status}). Put a key that it accepts in {KEY_VARIABLE}"
        if 300 <= status < 400:
            return f"redirects elsewhere ({status}), which is not followed. Give the final address as url"
        advice = ". Wait, or lower the setting concurrency" if status == 429 else ""
        return f"answered {status}: {brief(self._hidden(body))}{advice}"

    def _hidden(self, text: str) -> str:
        """A key of a few characters is a dummy, and hiding it would garble ratings."""
        if len(self._key) >= 8:
            text = text.replace(self._key, "[key]").replace(self._key.replace("/", r"\/"), "[key]")
        return text.encode(errors="replace").decode()  # JSON can hold half a character, and a file cannot


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _content(parts: Sequence[str | Array]) -> str | list[dict[str, Any]]:
    if len(parts) == 1 and isinstance(parts[0], str):
        return parts[0]  # the one form that every server takes
    return [{"type": "text", "text": part} if isinstance(part, str) else _picture(part) for part in parts]


def _picture(pixels: Array) -> dict[str, Any]:
    from PIL.Image import fromarray

    fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=90)
    url = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}

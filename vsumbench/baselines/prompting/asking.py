"""Getting answers. Each is kept in the store under a hash of its request, so no request is answered twice."""

import json
import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, partial
from pathlib import Path

from vsumbench.baselines.data import Example
from vsumbench.baselines.prompting.questions import Parts, Still
from vsumbench.baselines.prompting.server import ServerChat
from vsumbench.baselines.prompting.settings import LlmSettings
from vsumbench.core.arrays import digest
from vsumbench.core.errors import InputError, counted, require_extra
from vsumbench.core.files import check_format, read_json, validated, write_json
from vsumbench.core.home import cache_folder, home, is_writable
from vsumbench.core.parallel import threaded_map
from vsumbench.modeling.chat import Answer, LocalChat, Message
from vsumbench.modeling.hub import model_revision

log = logging.getLogger("vsumbench")

FORMAT, VERSION = "vsumbench-llm-answer", 1
Chat = Callable[[Sequence[Message]], Answer]


def answerer(settings: LlmSettings) -> dict[str, str]:
    """What tells this model from another of its name. A server's address may be private, so it is a checksum."""
    if settings.url:
        return {"server": digest(settings.url)[:16]}
    advice = "Give the name or folder of a Hugging Face chat model. For a server's model, also set url."
    return {"revision": model_revision(settings.model, advice)}


class Asker:
    def __init__(self, settings: LlmSettings, device: str, usage: Counter[str]) -> None:
        self._settings, self._device, self._usage = settings, device, usage
        # Answers may have been paid for, so they are not in the cache, which users are told they can delete.
        self._folder = (home() if is_writable(home()) else cache_folder()) / "llm"
        length = (settings.lowest, settings.highest) if settings.rating == "expected" else settings.max_tokens
        self._same_in_all = [answerer(settings), settings.url and settings.model, length, settings.request]
        self._counting = threading.Lock()

    def answers(self, videos: Sequence[tuple[Example, Sequence[Parts]]]) -> Iterator[tuple[int, list[Answer]]]:
        """Yield a video's place in `videos` and the answers to its requests, as soon as it has them all."""
        keys = [list(map(self._key, requests)) for _, requests in videos]
        known = {key: self._kept(key) for key in {key for own in keys for key in own}}
        lacking = [{key for key in own if known[key] is None} for own in keys]
        waiting_for: dict[str, list[int]] = {}
        for place, own in enumerate(lacking):
            for key in own:
                waiting_for.setdefault(key, []).append(place)
        self._usage["answers_from_store"] += (kept := len(known) - len(waiting_for))
        where = f"{self._settings.model} at {self._settings.url}" if self._settings.url else self._settings.model
        log.info(
            "%s to send to %s; the store has %s.", counted(len(waiting_for), "request"), where, counted(kept, "answer")
        )

        def finished(places: Sequence[int]) -> list[tuple[int, list[Answer]]]:
            return [(n, [answer for key in keys[n] if (answer := known[key])]) for n in places if not lacking[n]]

        def unsent() -> Iterator[tuple[str, Parts, Message]]:
            for place, (example, requests) in enumerate(videos):
                own = dict(zip(keys[place], requests, strict=True))
                own = {key: parts for key, parts in own.items() if key in waiting_for and waiting_for[key][0] == place}
                yield from zip(own, own.values(), _with_pictures(example, list(own.values())), strict=True)

        yield from finished(range(len(videos)))
        if not waiting_for:
            return
        threads = self._settings.concurrency if self._settings.url else 1
        with self._chat() as chat, closing(threaded_map(partial(self._send, chat), unsent(), threads)) as sent:
            for (key, _, _), answer in sent:
                known[key] = answer
                for place in waiting_for[key]:
                    lacking[place].remove(key)
                yield from finished(waiting_for[key])
        spent = (self._usage[name] for name in ("requests", "prompt_tokens", "answer_tokens"))
        log.info("Requests: {:,}. Prompt tokens: {:,}. Answer tokens: {:,}.".format(*spent))

    def _key(self, parts: Parts) -> str:
        return digest(json.dumps([self._same_in_all, parts], sort_keys=True))

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"

    def _kept(self, key: str) -> Answer | None:
        if not (path := self._path(key)).is_file():
            return None
        try:
            check_format(document := read_json(path), FORMAT, VERSION, path)
            return validated(Answer, document.get("answer"), path)
        except InputError as error:
            log.warning("%s It is asked again.", error)
            return None

    def _send(self, chat: Chat, request: tuple[str, Parts, Message]) -> Answer:
        """It keeps the answer itself, so that another request's fault cannot lose it."""
        key, parts, message = request
        if answer := self._kept(key):  # by another run, meanwhile
            return answer
        answer = chat([message])
        prompt = "".join(part if isinstance(part, str) else f"[frame at {part.second:.2f} s]" for part in parts)
        about = {"format": FORMAT, "version": VERSION, "model": self._settings.model, "prompt": prompt}
        write_json(self._path(key), about | {"answer": answer._asdict()})
        with self._counting:
            self._usage.update(requests=1, prompt_tokens=answer.prompt_tokens, answer_tokens=answer.answer_tokens)
        return answer

    @contextmanager
    def _chat(self) -> Iterator[Chat]:
        settings = self._settings
        if settings.url:
            with closing(ServerChat(settings.url, settings)) as server:
                yield partial(server.answer, max_tokens=settings.max_tokens)
        elif settings.rating == "expected":
            ratings = range(settings.lowest, settings.highest + 1)
            yield partial(self._local.expected_number, numbers=ratings)
        else:
            yield partial(self._local.answer, max_tokens=settings.max_tokens)

    @cached_property
    def _local(self) -> LocalChat:
        return LocalChat(self._settings.model, self._device)


def _with_pictures(example: Example, requests: Sequence[Parts]) -> list[Message]:
    """A video's stills are decoded together, in one pass over its file."""
    stills = sorted({part for parts in requests for part in parts if isinstance(part, Still)})
    pictures = {}
    if stills:
        require_extra("llm", "av", "PIL")
        decoded = example.frames([still.second for still in stills], stills[0].longest_side)
        pictures = dict(zip(stills, decoded, strict=True))
    return [
        Message("user", [part if isinstance(part, str) else pictures[part] for part in parts]) for parts in requests
    ]

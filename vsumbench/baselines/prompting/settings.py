"""The settings of `llm`. The key is none of them, since settings go on record."""

import os
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from vsumbench.baselines.settings import Settings

KEY_VARIABLE = "VSUMBENCH_API_KEY"  # not OPENAI_API_KEY, which is meant for one company and would go to any server


def api_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


class LlmSettings(Settings):
    model: str = ""  # a Hugging Face name or a folder; with `url`, the server's name for it
    url: str | None = Field(None, exclude=True)  # of an OpenAI-compatible server, such as http://localhost:8000/v1
    reads: Literal["captions", "transcript", "frames"] = "captions"
    asks: Literal["ratings", "spans", "rated-spans"] = "ratings"
    prompt: str | None = None  # a text file, in place of the one that is shipped
    scenes: Literal["shots"] | PositiveFloat = 5.0  # the dataset's shots, or stretches of this many seconds
    scenes_per_request: PositiveInt = 1  # for ratings; several are numbered
    captions_per_scene: PositiveInt = 3  # the distinct captions that hold longest
    frames_per_scene: PositiveInt = 1
    longest_side: PositiveInt = 512  # of a frame, in pixels
    lowest: NonNegativeInt = 1  # rating
    highest: PositiveInt = 5  # rating
    rating: Literal["written", "expected"] = "written"  # expected: the mean under a local model's next-token odds
    unrated: Literal["fail", "mean", "lowest"] = "fail"  # a scene without a usable rating fails its video, or gets this
    budget: float = Field(0.15, gt=0, le=1)  # the share of the video that the prompt's $budget stands for
    max_tokens: PositiveInt = 1024  # of an answer
    request: dict[str, Any] = Field({})  # more fields of a server's request; null leaves one out
    # These change no answer, so they stay off the record, and a run can go on with other values.
    concurrency: PositiveInt = Field(8, le=256, exclude=True)  # requests that a server gets at once
    timeout: PositiveFloat = Field(120.0, exclude=True)  # seconds to wait for an answer
    retries: NonNegativeInt = Field(5, exclude=True)  # of a request, after a time-out, 429 or server error

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        """No message repeats the address, which may hold a key."""
        if url is None:
            return None
        if any(mark in url for mark in "@?#") or (len(api_key()) >= 8 and api_key() in url):
            raise ValueError(f"give the address without a user, key or query, and put the key in {KEY_VARIABLE}")
        try:
            parts = urlsplit(url)
            is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_address = False
        if not is_address or not url.isprintable() or " " in url:
            raise ValueError("give the server's whole address, such as http://localhost:8000/v1")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.lowest >= self.highest:
            raise ValueError("lowest must be below highest")
        if self.scenes != "shots" and self.scenes < 0.1:
            raise ValueError("scenes last 0.1 seconds or more")
        if self.request and not self.url:
            raise ValueError("request is for a server, so it needs url")
        if taken := {"model", "messages", "stream"} & set(self.request):
            raise ValueError(f"request cannot set {min(taken)}")
        if self.rating == "expected" and (self.url or not self.rates_singly or self.highest > 9):
            raise ValueError("rating=expected needs a local model, one scene's rating a request, and highest up to 9")
        return self

    @property
    def rates_singly(self) -> bool:
        return self.asks == "ratings" and self.scenes_per_request == 1

"""Asking a Hugging Face language or vision-language model that runs on this machine."""

import threading
from collections.abc import Sequence
from inspect import signature
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

from vsumbench.core.arrays import Array
from vsumbench.core.errors import InputError, require_extra
from vsumbench.modeling.hub import load_pretrained, model_name, weights_digest


class Message(NamedTuple):
    role: str  # system, user or assistant
    parts: Sequence[str | Array]  # texts and (height, width, 3) RGB pictures, in order


class Answer(NamedTuple):
    text: str
    prompt_tokens: int
    answer_tokens: int
    is_cut_off: bool = False  # it reached the limit of tokens
    is_refused: bool = False  # a server said so


class LocalChat:
    """`model` is a name or a folder. Decoding is greedy, so a question always gets the same answer."""

    def __init__(self, model: str, device: str | None = None) -> None:
        require_extra("build", "torch", "transformers")
        import transformers

        from vsumbench.modeling.devices import choose_device

        advice = "Give the name or folder of a Hugging Face chat model, with safetensors weights."
        device, config = choose_device(device), load_pretrained(transformers.AutoConfig, model, advice)
        self.name, self.sees = model_name(model), hasattr(config, "vision_config")
        reader: Any = transformers.AutoProcessor if self.sees else transformers.AutoTokenizer
        self._processor = load_pretrained(reader, model, advice)
        if not getattr(self._processor, "chat_template", None):
            raise InputError(f"{model} has no chat template, so it cannot be asked. {advice}")
        if hasattr(getattr(self._processor, "image_processor", None), "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False  # tiles of a frame take six times as long
        kind = transformers.AutoModelForImageTextToText if self.sees else transformers.AutoModelForCausalLM
        network = load_pretrained(kind, model, advice, use_safetensors=True)
        self.weights = weights_digest(network)
        self._network = (network.float() if device == "cpu" else network).to(device).eval()
        self._most_tokens = getattr(config.get_text_config(), "max_position_embeddings", None)
        self._turn = threading.Lock()
        self._last_prompt: tuple[list[int], Any] = ([], None)  # its tokens, and the network's keys and values for them

    def answer(self, messages: Sequence[Message], max_tokens: int) -> Answer:
        with self._turn:
            inputs = self._inputs(messages, max_tokens)
            asked = inputs["input_ids"].shape[1]
            tokens = self._network.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)[0, asked:]
            text = self._processor.decode(tokens, skip_special_tokens=True).strip()
        return Answer(text, asked, len(tokens), len(tokens) == max_tokens)

    def expected_number(self, messages: Sequence[Message], numbers: Sequence[int]) -> Answer:
        """The mean of `numbers`, each weighted by the odds that it is the answer's first token."""
        import torch

        with self._turn, torch.inference_mode():
            tokenizer = getattr(self._processor, "tokenizer", self._processor)
            tokens = tokenizer.convert_tokens_to_ids([str(number) for number in numbers])
            if None in tokens or tokenizer.unk_token_id in tokens:
                raise InputError(f"{self.name} has no single token for each number from {numbers[0]} to {numbers[-1]}.")
            inputs = self._inputs(messages, 1)
            odds = self._next_logits(inputs)[tokens].cpu().double().softmax(0).tolist()
        mean = sum(number * share for number, share in zip(numbers, odds, strict=True))
        return Answer(f"{mean:.4f}", inputs["input_ids"].shape[1], 1)

    def _next_logits(self, inputs: Any) -> Any:
        """Where a text begins as the last one did, only its rest is computed."""
        if self.sees:
            return self._network(**inputs).logits[0, -1]
        tokens, (last, cache) = inputs["input_ids"][0].tolist(), self._last_prompt
        self._last_prompt = ([], None)
        shared = len(list(takewhile(bool, map(eq, tokens[:-1], last))))
        if 0 < shared < len(last):
            cache.crop(shared - len(last))
        rest = inputs["input_ids"][:, shared:]
        name = "cache" if "cache" in signature(self._network.forward).parameters else "past_key_values"  # by version
        output = self._network(rest, use_cache=True, logits_to_keep=1, **{name: cache} if shared else {})
        cache = getattr(output, name, None)
        # A sliding window or a recurrent state cannot be wound back.
        if {type(layer).__name__ for layer in getattr(cache, "layers", ())} == {"DynamicLayer"}:
            self._last_prompt = (tokens, cache)
        return output.logits[0, -1]

    def _inputs(self, messages: Sequence[Message], max_tokens: int) -> Any:
        conversation = [{"role": role, "content": self._content(parts)} for role, parts in messages]
        inputs = self._processor.apply_chat_template(
            conversation, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        )
        asked = inputs["input_ids"].shape[1]
        if self._most_tokens and asked + max_tokens > self._most_tokens:
            raise InputError(
                f"{self.name} takes {self._most_tokens:,} tokens, but the prompt has {asked:,} and the answer may "
                f"have {max_tokens:,}. Ask about less at once, or choose another model."
            )
        inputs = inputs.to(self._network.device)
        return inputs.to(self._network.dtype) if self.sees else inputs

    def _content(self, parts: Sequence[str | Array]) -> str | list[dict[str, Any]]:
        if self.sees:
            from PIL.Image import fromarray

            return [
                {"type": "text", "text": part} if isinstance(part, str) else {"type": "image", "image": fromarray(part)}
                for part in parts
            ]
        if not all(isinstance(part, str) for part in parts):
            raise InputError(f"{self.name} reads only text. For pictures, choose a vision-language model.")
        return "\n".join(map(str, parts))

"""Asking a Hugging Face language or vision-language model that runs on this machine."""

import threading
from collections.abc import Sequence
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

    def answer(self, messages: Sequence[Message], max_tokens: int) -> Answer:
        conversation = [{"role": role, "content": self._content(parts)} for role, parts in messages]
        with self._turn:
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
            if self.sees:
                inputs = inputs.to(self._network.dtype)
            tokens = self._network.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)[0, asked:]
            text = self._processor.decode(tokens, skip_special_tokens=True).strip()
        return Answer(text, asked, len(tokens), len(tokens) == max_tokens)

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

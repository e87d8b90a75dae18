"""BERT as the encoder of frames and text (SSPVS paper, 3.2), shared by pretraining and the summarizer."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import Any, Self

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat
from tokenizers import Tokenizer
from torch import Tensor, nn

from vsumbench.baselines.checkpoint import CheckpointFile
from vsumbench.baselines.data import Example
from vsumbench.baselines.network import Network
from vsumbench.baselines.settings import TrainingSettings
from vsumbench.core.arrays import Floats
from vsumbench.core.errors import InputError, spelled
from vsumbench.core.text import TEXT_FIELDS, Text
from vsumbench.modeling.hub import load_pretrained

BERT_BASE, BERT_TINY = "google-bert/bert-base-uncased", "google/bert_uncased_L-2_H-128_A-2"
POSITIONS = 512
# Only sizes are taken from a checkpoint: other keys of a configuration can make transformers fetch code.
_SIZES = (
    *("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"),
    *("hidden_act", "max_position_embeddings", "type_vocab_size", "layer_norm_eps"),
)


class BertSettings(TrainingSettings):
    crop: int = Field(POSITIONS, ge=1, le=POSITIONS)
    learning_rate: PositiveFloat = 1e-5
    bert: str = BERT_BASE  # a Hugging Face name, or a folder
    gain: PositiveFloat = 1  # on the features: at 1, BERT's position embeddings outweigh them at first
    dropout: float = Field(0.1, ge=0, lt=1)
    attention_dropout: float = Field(0.1, ge=0, lt=1)
    train_words: bool = True  # the word embeddings, which are most of a small BERT
    category_tokens: NonNegativeInt = Field(3, le=100)
    query_tokens: NonNegativeInt = Field(3, le=100)
    title_tokens: NonNegativeInt = Field(10, le=100)
    description_tokens: NonNegativeInt = Field(50, le=200)


class Encoder(nn.Module):
    def __init__(self, settings: Any, width: int, assets: Mapping[str, Any]) -> None:
        """Without a tokenizer in `assets` it encodes frames only."""
        from transformers import BertConfig, BertModel

        super().__init__()
        self.assets = dict(assets)
        dropouts = {"hidden_dropout_prob": settings.dropout, "attention_probs_dropout_prob": settings.attention_dropout}
        sizes = {name: assets["sizes"][name] for name in _SIZES}
        if "tokenizer" not in assets:
            sizes["vocab_size"] = 1
        self.size: int = sizes["hidden_size"]
        self.bert: Any = BertModel(BertConfig.from_dict(sizes | dropouts), add_pooling_layer=False)
        self.bert.embeddings.word_embeddings.requires_grad_(settings.train_words)
        self.project = nn.Linear(width, self.size)
        self._tokenizer = Tokenizer.from_str(assets["tokenizer"]) if "tokenizer" in assets else None
        self._limits = [getattr(settings, f"{field}_tokens") for field in TEXT_FIELDS]
        self._tokens: dict[Text, tuple[int, ...]] = {}

    def tokens(self, text: Text) -> tuple[int, ...]:
        """[CLS], then each field cut or padded to its limit and followed by [SEP]."""
        tokenizer: Any = self._tokenizer
        if text not in self._tokens:
            first, pad, separator = map(tokenizer.token_to_id, ("[CLS]", "[PAD]", "[SEP]"))
            ids = [first]
            for field, limit in zip(astuple(text.cleaned()), self._limits, strict=True):
                ids += [*(tokenizer.encode(field, add_special_tokens=False).ids + [pad] * limit)[:limit], separator]
            self._tokens[text] = tuple(ids)
        return self._tokens[text]

    def forward(self, texts: Sequence[Text] = (), frames: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        """Text, projected frames, or text and then frames -> (videos, tokens + rows, size).

        Frames count their positions from 0 and are BERT's second segment, with or without text before them.
        """
        parts = []
        if texts:
            tokenizer: Any = self._tokenizer
            ids = torch.tensor([self.tokens(text) for text in texts], device=self.project.weight.device)
            parts.append((self.bert.embeddings.word_embeddings(ids), ids != tokenizer.token_to_id("[PAD]"), 0))
        if frames is not None:
            parts.append((frames, mask, 1))
        inputs = torch.cat([part for part, _, _ in parts], dim=1)
        positions = torch.cat([torch.arange(part.shape[1]) for part, _, _ in parts])
        segments = torch.cat([torch.full((part.shape[1],), segment) for part, _, segment in parts])
        return self.bert(
            inputs_embeds=inputs,
            attention_mask=torch.cat([real for _, real, _ in parts], dim=1),
            position_ids=positions.to(inputs.device).expand(len(inputs), -1),
            token_type_ids=segments.to(inputs.device).expand(len(inputs), -1),
        ).last_hidden_state


class BertNetwork(Network):
    """Starts from published BERT weights, or from a pretrained encoder."""

    reads_text = True

    def __init__(self, settings: Any, width: int, assets: Mapping[str, Any]) -> None:
        super().__init__(settings, width)
        self.encoder = Encoder(settings, width, assets)

    def inputs(self, example: Example) -> Floats:
        return super().inputs(example) * self.settings.gain

    @classmethod
    def create(cls, settings: Any, width: int, base: CheckpointFile | None) -> Self:
        if base:
            assets = dict(base.record.assets)
            weights = {name: torch.from_numpy(array) for name, array in base.weights.items()}
        else:
            assets, weights = _published(settings.bert)
        if settings.crop > assets["sizes"]["max_position_embeddings"]:
            raise InputError(f"{settings.bert} has {assets['sizes']['max_position_embeddings']} positions. Lower crop.")
        if not cls.reads_text:
            del assets["tokenizer"], weights["encoder.bert.embeddings.word_embeddings.weight"]
        model = cls(settings, width, assets)
        model.load_state_dict(model.state_dict() | {k: v for k, v in weights.items() if k.startswith("encoder.")})
        return model

    @classmethod
    def restore(cls, settings: Any, width: int, assets: Mapping[str, Any]) -> Self:
        return cls(settings, width, assets)

    def assets(self) -> dict[str, Any]:
        return self.encoder.assets


def worker_memory_gb(settings: Any) -> float:
    return 1 if settings.bert == BERT_TINY else 11


def _published(name: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    from transformers import AutoConfig, AutoTokenizer, BertModel

    setting = spelled("settings={'bert': PATH}", "--set bert=PATH")
    advice = f"Offline, give its folder: {setting}."
    if (kind := load_pretrained(AutoConfig, name, advice).model_type) != "bert":
        raise InputError(f"{name} is a {kind} model. The setting bert takes a BERT, such as {BERT_BASE}.")
    tokenizer = load_pretrained(AutoTokenizer, name, advice).backend_tokenizer
    bert = load_pretrained(BertModel, name, advice, add_pooling_layer=False, use_safetensors=True)
    assets = {"sizes": {size: getattr(bert.config, size) for size in _SIZES}, "tokenizer": tokenizer.to_str()}
    return assets, {f"encoder.bert.{key}": tensor for key, tensor in bert.state_dict().items()}

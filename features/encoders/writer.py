"""The writer: an instruction-tuned language model that replies to a chat. It is loaded as the encoders are."""

from typing import Any

import torch
import transformers

from ...corpus.prompts import Chat
from ...storage.errors import InputError
from .catalog import WriterSpec
from .pretrained import load_model
from .tokenizing import plain_text_for
from .weights import Checkpoint, locate

_LONGEST_REPLY = 64  # tokens
_TOP_P = 0.95


def require_chat_template(spec: WriterSpec) -> None:
    """Refuses a model that cannot chat. It looks at the tokenizer alone, so that no weights are fetched in vain."""
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(spec.repository, revision=spec.revision)
    except Exception as error:  # each library has its own ways to reject a checkpoint
        locate(spec)  # which knows better what to say if it is not there
        raise InputError(f"Cannot load the tokenizer of {spec.source}: {str(error)[:400]}") from error
    if not tokenizer.chat_template:
        raise InputError(
            f"{spec.source} has no chat template, so it cannot be told what to write. Give --writer an "
            f"instruction-tuned model, such as {spec.kind.default_source}."
        )


class Writer:
    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        has_bfloat16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        precision = torch.bfloat16 if has_bfloat16 else torch.float32
        self._model = load_model(transformers.AutoModelForCausalLM, checkpoint, device, dtype=precision)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder)
        self.as_text = plain_text_for(self._tokenizer)
        ends = self._model.generation_config.eos_token_id
        self._ends = sorted({self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None})

    @torch.inference_mode()
    def replies(self, chat: Chat, count: int, seed: int, temperature: float) -> list[str]:
        """Returns sampled replies. One that never finishes its first line is empty."""
        prompt = self._tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, enable_thinking=False, return_dict=True, return_tensors="pt"
        )["input_ids"].to(self._model.device)
        torch.manual_seed(seed)
        prompts = prompt.repeat(count, 1)
        written = self._model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            cache=self._having_read(prompt[:, :-1], count),
            do_sample=True,
            temperature=temperature,
            top_p=_TOP_P,
            top_k=0,
            max_new_tokens=_LONGEST_REPLY,
            eos_token_id=self._ends,
            pad_token_id=self._ends[0],
        )[:, prompt.shape[1] :].tolist()
        texts = self._tokenizer.batch_decode(written, skip_special_tokens=True)
        return [
            text if tokens[-1] in self._ends or "\n" in text.strip() else ""
            for tokens, text in zip(written, texts, strict=True)
        ]

    def _having_read(self, prompt: torch.Tensor, copies: int) -> Any:
        """Returns the model's memory of a prompt, for each reply. Else reading would be most of the work."""
        memory = self._model.base_model(input_ids=prompt, use_cache=True).cache
        memory.reorder_cache(prompt.new_zeros(copies))
        return memory

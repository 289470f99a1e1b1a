"""Vision-language models with seeded random weights, and what the library's own loop makes of a meme."""

import string

import tokenizers
import torch
import transformers

from tests.support.checkpoints import common_words
from tests.support.data import WORDS

_TEXT = {"hidden_size": 64, "num_hidden_layers": 4, "num_attention_heads": 4, "num_key_value_heads": 2}
_TEXT |= {"intermediate_size": 128, "head_dim": 16, "initializer_range": 0.1, "pad_token_id": 0}
_VISION = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
_VISION |= {"image_size": 64, "patch_size": 16}
_CHAT = (
    "{% for turn in messages %}<start>{{ turn.role }}:{% for part in turn.content %}"
    "{{ IMAGE if part.type == 'image' else ' ' + part.text }}{% endfor %}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}<start>assistant:{% endif %}"
)


def _tokenizer(special, words=WORDS, **named):
    """Splits text as SmolVLM's does, so a digit is parted from the space before it."""
    pieces = tokenizers.pre_tokenizers
    splitter = tokenizers.Tokenizer(tokenizers.models.BPE())
    splitter.pre_tokenizer = pieces.Sequence([pieces.Digits(individual_digits=True), pieces.ByteLevel(False)])
    splitter.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=["<pad>", "<start>", "<end>", *special],
        initial_alphabet=pieces.ByteLevel.alphabet(),
        show_progress=False,
    )
    words = [*words, "yes", "no", "Yes", "No", "not", "Not", "Caption", *string.ascii_letters]
    splitter.train_from_iterator([f" {word}" for word in words], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=splitter, pad_token="<pad>", eos_token="<end>", extra_special_tokens=named
    )


def _chat(image):
    return _CHAT.replace("IMAGE", repr(image))


def _save(folder, processor, config):
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config)
    for weights in model.parameters():
        if weights.ndim == 2 and not weights.any():  # Gemma starts blind, with a projection of zeros
            torch.nn.init.normal_(weights, std=0.1)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def write_idefics(folder, *, tiny=True):
    """SmolVLM's architecture, at the size of its 256M unless it is tiny."""
    special = ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
    tokenizer = _tokenizer(special, WORDS if tiny else common_words()[:10_000])
    text = _TEXT | {"model_type": "llama", "vocab_size": len(tokenizer)}
    vision = _VISION
    if not tiny:
        text |= {"hidden_size": 576, "num_hidden_layers": 30, "num_attention_heads": 9, "num_key_value_heads": 3}
        text |= {"intermediate_size": 1536, "head_dim": 64, "initializer_range": 0.02}
        vision = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "intermediate_size": 3072}
        vision |= {"image_size": 512, "patch_size": 16}
    scale = 2 if tiny else 4
    side = {"longest_edge": vision["image_size"]}
    images = transformers.Idefics3ImageProcessorPil(size=side, max_image_size=side)
    image_tokens = (vision["image_size"] // 16 // scale) ** 2
    processor = transformers.Idefics3Processor(images, tokenizer, image_tokens, chat_template=_chat("<image>"))
    config = transformers.Idefics3Config(
        text_config=text, vision_config=vision, scale_factor=scale, image_token_id=processor.image_token_id
    )
    return _save(folder, processor, config)


def _qwen_parts():
    """Returns a processor, and the settings that name its tokens."""
    tokenizer = _tokenizer(["<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>"])
    size = {"shortest_edge": 32**2, "longest_edge": 128**2}
    processor = transformers.Qwen3VLProcessor(
        transformers.Qwen2VLImageProcessorPil(size=size, patch_size=16),
        tokenizer,
        transformers.Qwen3VLVideoProcessor(),
        chat_template=_chat("<|vision_start|><|image_pad|><|vision_end|>"),
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2], "partial_rotary_factor": 1.0}
    settings = {
        "text_config": _TEXT | {"vocab_size": len(tokenizer), "rope_parameters": rope},
        "vision_config": {"depth": 2, "hidden_size": 32, "intermediate_size": 64, "num_heads": 2},
    }
    settings["vision_config"] |= {"out_hidden_size": 64, "num_position_embeddings": 64}
    for name in ("image_token_id", "video_token_id", "vision_start_token_id", "vision_end_token_id"):
        settings[name] = getattr(processor, name)
    return processor, settings


def write_qwen(folder):
    """Qwen3-VL: as many tokens as the picture has patches, with positions by row and column."""
    processor, settings = _qwen_parts()
    settings["vision_config"]["deepstack_visual_indexes"] = [0]
    return _save(folder, processor, transformers.Qwen3VLConfig(**settings))


def write_recurrent(folder):
    """Qwen3.5: some of its layers keep a running state in place of keys."""
    processor, settings = _qwen_parts()
    settings["text_config"] |= {"layer_types": ["linear_attention", "full_attention"] * 2}
    settings["text_config"] |= {"linear_key_head_dim": 16, "linear_value_head_dim": 16}
    settings["text_config"] |= {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
    return _save(folder, processor, transformers.Qwen3_5Config(**settings))


def write_gemma(folder):
    """Gemma 3: a picture's tokens see each other, and most layers see only a window."""
    named = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"}
    tokenizer = _tokenizer(named.values(), **named)
    images = transformers.Gemma3ImageProcessorPil(size={"height": 64, "width": 64})
    processor = transformers.Gemma3Processor(images, tokenizer, _chat("<start_of_image>"), image_seq_length=4)
    layers = {"sliding_window": 1024, "layer_types": ["sliding_attention", "full_attention"] * 2}
    config = transformers.Gemma3Config(
        text_config=_TEXT | layers | {"vocab_size": len(tokenizer)},
        vision_config=_VISION,
        mm_tokens_per_image=4,
        boi_token_index=tokenizer.boi_token_id,
        eoi_token_index=tokenizer.eoi_token_id,
        image_token_index=tokenizer.image_token_id,
    )
    return _save(folder, processor, config)


def turn(role, text, image=None):
    picture = [{"type": "image", "image": image}] if image else []
    return {"role": role, "content": [*picture, {"type": "text", "text": text}]}


class Library:
    """One meme at a time, through `apply_chat_template` and the whole model, as its documentation shows."""

    def __init__(self, source, device="cpu"):
        self.processor = transformers.AutoProcessor.from_pretrained(source)
        self.processor.image_processor.do_image_splitting = False
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(source, dtype=torch.float32).to(device)

    def inputs(self, image, said, reply=None, **options):
        chat = [turn("user", said, image)]
        if reply:
            chat.append(turn("assistant", reply))
        return self.prepared(chat, **options)

    def prepared(self, chats, **options):
        inputs = self.processor.apply_chat_template(
            chats, tokenize=True, return_dict=True, return_tensors="pt", **options
        )
        return inputs.to(self.model.device)

    def count(self, text):
        return len(self.processor.tokenizer.encode(text, add_special_tokens=False))

    @torch.inference_mode()
    def state(self, image, caption):
        inputs = self.inputs(image, f"Caption: {caption}".strip(), continue_final_message=True)
        layers = self.model(**inputs, output_hidden_states=True).hidden_states
        states = self.model.get_decoder().norm(layers[len(layers) // 2])[0]
        return torch.nn.functional.normalize(states[-self.count(f": {caption}".strip()) :].mean(0), dim=0).cpu().numpy()

    @torch.inference_mode()
    def log_chance(self, image, caption):
        """Returns the log probability of the caption, from the library's own loss."""
        inputs = self.inputs(
            image, "Write a caption for this meme.", f"Caption: {caption}", continue_final_message=True
        )
        count = self.count(f" {caption}")
        labels = inputs["input_ids"].clone()
        labels[:, :-count] = -100
        return -count * self.model(**inputs, labels=labels).loss.item()

    def asking(self, image, caption, question):
        return self.inputs(image, f'The caption of this meme is: "{caption}"\n{question}', add_generation_prompt=True)

    @torch.inference_mode()
    def chance_of_yes(self, image, caption, question):
        inputs = self.asking(image, caption, f"{question} Answer yes or no.")
        written = self.model.generate(
            **inputs, max_new_tokens=1, do_sample=False, output_logits=True, return_dict_in_generate=True
        )
        chances = written.logits[0][0].double().softmax(0)
        yes, no = (
            chances[self.processor.tokenizer.encode(words, add_special_tokens=False)].sum()
            for words in (" yes Yes", " no No")
        )
        return (yes / (yes + no)).item()

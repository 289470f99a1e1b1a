import sys
import tomllib

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.encoders.custom import custom_class
from memetrics.features.encoders.loading import load_encoder
from memetrics.features.encoders.weights import locate
from memetrics.features.encoding import embed_inputs
from memetrics.storage.errors import InputError
from tests.support import references
from tests.support.data import ROOT
from tests.support.encoders import encode, load

TEXTS = ["such wow", "what if i told you that the cache was warm all along", "one does not simply"]
IMAGES = {"red": Image.new("RGB", (40, 30), "red"), "ramp": Image.linear_gradient("L").convert("RGB")}
EXAMPLE = ROOT / "examples/own-encoder"


def embedded(encoder, inputs):
    return embed_inputs(load_encoder(locate(EncoderSpec.parse(encoder)), "cpu"), inputs, IMAGES.get, "test")


def test_surprisal_is_the_librarys_own_loss_on_the_punchline_and_the_state_its_middle_layer():
    jokes = [
        "ROSES ARE RED\nVIOLETS ARE BLUE",
        "roses are red\nviolets are taxable",
        "\nonly below",
        "one box of six short words\n",
    ]
    block = embedded("surprise", [(joke, None) for joke in [*jokes, "\n", "and " * 200 + "\nso"]])
    assert (block.reasons, block.truncated) == ({}, [5])
    assert not load_encoder(locate(EncoderSpec.parse("surprise")), "cpu").is_untrained()
    name = "distilbert/distilgpt2"
    model, tokenizer = (
        transformers.AutoModelForCausalLM.from_pretrained(name),
        transformers.AutoTokenizer.from_pretrained(name),
    )
    parts = [
        (" roses are red", " violets are blue"),
        (" roses are red", " violets are taxable"),
        ("", " only below"),
        (" one box of six", " short words"),
    ]
    for vector, (setup, punchline) in zip(block.vectors, parts, strict=False):
        given, asked = tokenizer.encode(tokenizer.bos_token + setup), tokenizer.encode(punchline)
        loss = model(torch.tensor([given + asked]), labels=torch.tensor([[-100] * len(given) + asked])).loss
        assert vector[1] == pytest.approx(loss.item(), rel=0.03)
    states = model(torch.tensor([tokenizer.encode(f"{tokenizer.bos_token} such wow")]), output_hidden_states=True)
    ours = embedded("gpt2", [("SUCH WOW", None), ("", None), (TEXTS[1], None)]).vectors
    assert references.cosines(ours, states.hidden_states[3][:, 1:].mean(1).detach().numpy())[0, 0] > 0.999
    assert np.isfinite(ours).all()
    assert block.vectors[1, 4] > block.vectors[0, 4] + 3


def test_style_is_the_fifth_layer_of_the_whole_model():
    name = "FacebookAI/roberta-base"
    model, tokenizer = transformers.AutoModel.from_pretrained(name), transformers.AutoTokenizer.from_pretrained(name)
    ours = embedded("style", [("SUCH WOW", None), ("It's a Trap, he said.", None), ("and " * 200, None)])
    for vector, text in zip(ours.vectors, ["such wow", "It's a Trap, he said."], strict=False):
        states = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True).hidden_states
        distances = [np.linalg.norm(vector - each[0].mean(0).detach().numpy()) for each in states]
        assert (np.argmin(distances), min(distances) < 0.02 * np.linalg.norm(vector)) == (5, True)
    assert ours.truncated == [2]


@pytest.mark.parametrize(
    "config",
    [
        transformers.GPT2Config(n_embd=32, n_layer=1, n_head=2),
        transformers.T5Config(d_model=32, d_ff=32, num_layers=1, num_heads=2),
        transformers.DistilBertConfig(dim=32, hidden_dim=32, n_layers=1, n_heads=2),
    ],
    ids=lambda config: config.model_type,
)
def test_any_text_model_gives_the_mean_of_its_tokens(config, tmp_path):
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(locate(EncoderSpec.parse("minilm")).folder)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    reader = model.encoder if config.model_type == "t5" else model
    expected = [reader(torch.tensor([tokenizer.encode(text)]))[0][0].mean(0).detach() for text in TEXTS]
    references.assert_matches(
        embedded(f"text={tmp_path}", [(text, None) for text in TEXTS]).vectors, np.stack(expected)
    )
    (encoder := load("text", tmp_path)).use(torch.bfloat16)
    references.assert_matches(encode(encoder, TEXTS)[0], np.stack(expected))


@pytest.mark.parametrize(
    "config",
    [
        transformers.ResNetConfig(hidden_sizes=[8, 32], depths=[1, 1]),
        transformers.ViTConfig(hidden_size=32, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2),
    ],
    ids=lambda config: config.model_type,
)
def test_any_image_model_gives_its_class_token_or_its_pooled_map(config, tmp_path):
    torch.manual_seed(0)
    model, processor = transformers.AutoModel.from_config(config).eval(), transformers.ViTImageProcessorPil()
    for part in (model, processor):
        part.save_pretrained(tmp_path)
    output = model(**processor(list(IMAGES.values()), return_tensors="pt"))
    expected = output.pooler_output.flatten(1) if config.model_type == "resnet" else output.last_hidden_state[:, 0]
    references.assert_matches(
        embedded(f"image={tmp_path}", [(None, name) for name in IMAGES]).vectors, expected.detach().numpy()
    )
    (encoder := load("image", tmp_path)).use(torch.bfloat16)
    references.assert_matches(encode(encoder, images=list(IMAGES.values()))[0], expected.detach().numpy())


@pytest.fixture
def palette(tmp_path, monkeypatch):
    """The example, with the metadata that pip would install for it."""
    entries = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    (folder := tmp_path / "palette-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: palette\nVersion: 1\n")
    lines = [f"[{group}]\n{name} = {target}" for group, own in entries.items() for name, target in own.items()]
    (folder / "entry_points.txt").write_text("\n".join([*lines, "broken = json:loads"]))
    monkeypatch.setattr(sys, "path", [str(tmp_path), str(EXAMPLE), *sys.path])
    return custom_class("palette")


def test_an_own_encoder_runs_and_its_version_is_its_fingerprint(palette, monkeypatch):
    red, ramp = embedded("palette", [(None, "red"), (None, "ramp")]).vectors
    assert (red[48], ramp[[0, 21, 42, 63]].tolist()) == (1, [0.25] * 4)
    before = locate(EncoderSpec.parse("palette")).fingerprint
    monkeypatch.setattr(palette, "version", "2")
    assert locate(EncoderSpec.parse("palette")).fingerprint != before


def test_an_own_encoders_faults_cost_a_row_or_are_named(palette, monkeypatch):
    monkeypatch.setattr(palette, "shares", lambda _, image: {(40, 30): np.ones(64)}[image.size])
    block = embedded("palette", [(None, "red"), (None, "ramp")])
    assert (list(block.reasons), block.vectors[0].sum()) == ([1], 64)
    monkeypatch.setattr(palette, "shares", lambda *_: [1, 2])
    with pytest.raises(InputError, match="one row of 64"):
        embedded("palette", [(None, "red")])
    for text, message in [("broken", "must subclass"), ("palete", "mean 'palette'"), ("text", "text=HUB-NAME")]:
        with pytest.raises(InputError, match=message):
            EncoderSpec.parse(text)


def test_an_own_encoder_never_holds_a_whole_shard_of_full_size_images(palette, monkeypatch):
    decoded, waiting = [], []
    monkeypatch.setattr(palette, "shares", lambda *_: waiting.append(len(decoded) - len(waiting)) or np.ones(64))
    encoder = load_encoder(locate(EncoderSpec.parse("palette")), "cpu")
    embed_inputs(encoder, [(None, f"{n}.png") for n in range(256)], lambda n: decoded.append(n) or IMAGES["red"], "job")
    assert (len(waiting), max(waiting)) == (256, 16)

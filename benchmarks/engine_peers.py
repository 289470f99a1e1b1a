"""The CLIP job as the batch-inference guides of Ray Data and Daft lay it out.

Each reads a table, loads the images, maps batches through a class that holds the model, and writes Parquet.
Run as `python -m benchmarks.engine_peers ENGINE TABLE OUT WEIGHTS PRECISION`.
"""

import os
import sys
from collections.abc import Sequence

import numpy as np
from PIL import Image

BATCH = 64
CORES = len(os.sched_getaffinity(0))


class Clip:
    def __init__(self, weights: str, precision: str) -> None:
        import open_clip
        import torch

        torch.set_num_threads(CORES)
        name, self.dtype = "ViT-B-32-quickgelu", getattr(torch, precision)
        self.model, _, self.preprocess = open_clip.create_model_and_transforms(name, weights)
        self.tokenize = open_clip.get_tokenizer(name)
        self.model.eval()

    def embed(self, images: Sequence[np.ndarray], captions: Sequence[str]) -> np.ndarray:
        import torch

        pixels = torch.stack([self.preprocess(Image.fromarray(image)) for image in images])
        with torch.inference_mode(), torch.autocast("cpu", self.dtype, enabled=self.dtype != torch.float32):
            vectors = [self.model.encode_image(pixels), self.model.encode_text(self.tokenize(list(captions)))]
        return torch.hstack(vectors).float().numpy()


def with_ray(table: str, out: str, weights: str, precision: str) -> None:
    import pyarrow as pa
    import ray

    def load(row: dict) -> dict:
        return row | {"image": np.asarray(Image.open(row["image"]).convert("RGB"))}

    class Embed(Clip):
        def __call__(self, batch: dict) -> pa.Table:
            return pa.table(
                {"meme_id": batch["meme_id"], "vectors": list(self.embed(batch["image"], batch["caption"]))}
            )

    ray.init(num_cpus=CORES, include_dashboard=False, _node_ip_address="127.0.0.1")
    one_actor = ray.data.ActorPoolStrategy(size=1)  # it uses all the cores, and reserving them would starve the readers
    memes = ray.data.read_parquet(table).map(load)
    vectors = memes.map_batches(Embed, batch_size=BATCH, compute=one_actor, fn_constructor_args=(weights, precision))
    vectors.write_parquet(out)


def with_daft(table: str, out: str, weights: str, precision: str) -> None:
    import daft

    @daft.cls(max_concurrency=1)
    class Embed:
        def __init__(self) -> None:
            self.clip = Clip(weights, precision)

        @daft.method.batch(return_dtype=daft.DataType.list(daft.DataType.float32()), batch_size=BATCH)
        def embed(self, images: daft.Series, captions: daft.Series) -> list[np.ndarray]:
            return list(self.clip.embed(images.to_pylist(), captions.to_pylist()))

    memes = daft.read_parquet(table).with_column("image", daft.col("image").download().decode_image(mode="RGB"))
    memes.select("meme_id", Embed().embed(memes["image"], memes["caption"]).alias("vectors")).write_parquet(out)


if __name__ == "__main__":
    {"ray": with_ray, "daft": with_daft}[sys.argv[1]](*sys.argv[2:])

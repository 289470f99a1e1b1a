"""Which memes are proposed to share a template. The thumbnails are synthetic."""

import numpy as np

from memetrics.analysis.memetics.thumbnails import propose_leads


def captioned(blank, rng, rows):
    meme = blank.copy()
    meme[:rows] = rng.integers(0, 256, (rows, 16))
    return meme.tobytes()


def test_a_meme_follows_its_own_template_among_others_that_are_much_like_it():
    rng = np.random.default_rng(0)
    shared = rng.integers(0, 256, (16, 16), np.uint8)
    thumbnails = {}
    for template in range(6):
        blank = shared.copy()
        blank[11:] = rng.integers(0, 256, (5, 16))
        thumbnails |= {f"{template}-{number}": captioned(blank, rng, 2) for number in range(10)}
    leads = propose_leads(thumbnails)
    assert len(leads) == 6 * 9
    assert [image for image, lead in leads.items() if image[0] != lead[0]] == []


def test_memes_under_large_captions_find_a_lead_and_unlike_images_find_none():
    rng = np.random.default_rng(0)
    blank = rng.integers(0, 256, (16, 16), np.uint8)
    unlike = {f"other-{number}": rng.bytes(256) for number in range(10)} | {"plain": bytes(256)}
    memes = {f"meme-{number}": captioned(blank, rng, 6) for number in range(10)}
    leads = propose_leads(unlike | memes)
    assert {*leads, *leads.values()} == set(memes)
    assert propose_leads(unlike) == propose_leads({}) == {}

"""Google Cloud Vision's web detection: the URLs of images that are like a given one."""

import base64
import json
from collections.abc import Iterator, Mapping
from typing import Any

import aiohttp

from ...storage.errors import IncompleteError, InputError

_IMAGES_PER_CALL = 16
_BYTES_PER_CALL = 7 * 10**6  # base64 makes that 9.3 MB, and a call may have 10
_RESULTS = 10
_INVALID_ARGUMENT = 3


def calls(images: Iterator[tuple[str, bytes]]) -> Iterator[dict[str, bytes]]:
    """Yields the images in batches, each as large as one call to the service may be."""
    call: dict[str, bytes] = {}
    for name, data in images:
        if call and (len(call) == _IMAGES_PER_CALL or sum(map(len, call.values())) + len(data) > _BYTES_PER_CALL):
            yield call
            call = {}
        call[name] = data
    if call:
        yield call


async def annotate(base_url: str, key: str, images: Mapping[str, bytes]) -> dict[str, dict[str, Any]]:
    """Returns each image's reply, unless that is an error that may pass. Calls are paid for, so none is repeated."""
    feature = {"type": "WEB_DETECTION", "maxResults": _RESULTS}
    body = [{"image": {"content": base64.b64encode(data).decode()}, "features": [feature]} for data in images.values()]
    later = "Replies so far are kept: run the command again."
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=120)) as session,
            # In a header and with no redirects, the key reaches neither a log nor another host.
            session.post(
                f"{base_url}/v1/images:annotate",
                json={"requests": body},
                headers={"X-Goog-Api-Key": key},
                allow_redirects=False,
            ) as reply,
        ):
            if reply.status in (400, 401, 403):
                raise InputError(
                    f"The vision service refused the call (HTTP {reply.status}). Check GOOGLE_VISION_API_KEY, "
                    "and that its project has billing and the Cloud Vision API turned on."
                )
            if reply.status != 200:
                raise IncompleteError(f"The vision service answered HTTP {reply.status}. {later}")
            replies = dict(zip(images, json.loads(await reply.read())["responses"], strict=True))
    except (aiohttp.ClientError, TimeoutError, ValueError, KeyError, TypeError) as error:
        raise IncompleteError(
            f"No usable answer came from the vision service ({type(error).__name__}). {later}"
        ) from None
    return {
        name: reply
        for name, reply in replies.items()
        if reply.get("error", {}).get("code") in (None, _INVALID_ARGUMENT)
    }

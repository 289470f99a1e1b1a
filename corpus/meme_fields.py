"""The fields of a meme in a user's table, and the headers that each usually has."""

MEME_FIELDS = {
    "meme_id": ("meme_id", "id", "post_id", "uid"),
    "template": ("template", "template_name", "base_meme_name", "meme_template", "meme_name", "template_id"),
    "image": ("template_image", "template_file", "image", "filename", "file", "image_path", "image_file",
              "image_name", "img", "path", "image_bytes", "jpg", "png", "webp"),
    "image_url": ("template_url", "image_url", "img_url"),
    "rendered": ("rendered", "rendered_image", "meme_image"),
    "rendered_url": ("rendered_url", "archived_url", "meme_url", "url"),
    "boxes": ("boxes", "captions"),
    "upper": ("upper", "upper_caption", "upper_text", "top", "top_text", "top_caption"),
    "lower": ("lower", "lower_caption", "lower_text", "bottom", "bottom_text", "bottom_caption"),
    "caption": ("caption", "text", "meme_text", "text_corrected", "sentence", "text_transcription", "text_ocr",
                "ocr_text"),
    "votes": ("votes", "upvotes", "upvote", "img_votes", "likes", "ups"),
    "views": ("views", "view_count"),
    "synthetic": ("synthetic",),
}  # fmt: skip

TEXT_FIELDS = ("boxes", "upper", "lower", "caption")

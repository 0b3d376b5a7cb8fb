"""HTML that was left in text."""

import html
import re

_BLOCK_TAGS = "br|p|div|li|ul|ol|table|tbody|tr|td|th|h[1-6]|hr|html|head|body|title|blockquote|section|article"
_INLINE_TAGS = "a|b|i|u|em|strong|span|font|img|sub|sup|small|code|abbr|cite|meta|link"
_BLOCK = re.compile(rf"</?(?:{_BLOCK_TAGS})(?:\s[^<>]*)?/?>", re.IGNORECASE)
_INLINE = re.compile(rf"</?(?:{_INLINE_TAGS})(?:\s[^<>]*)?/?>|<!--[^<>]*-->", re.IGNORECASE)
_SCRIPT = re.compile(r"<(script|style)\b[^<>]*>(?:[^<]|<(?!/?\1))*+</\1>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}\d{0,2}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});")


def strip_html(text: str) -> str:
    """Remove HTML's own tags and resolve its entities. `a < b` and `<mask>` stay."""
    text = _INLINE.sub("", _BLOCK.sub(" ", _SCRIPT.sub(" ", text)))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def count_marked_up(texts: list[str]) -> int:
    return sum(strip_html(text) != text for text in texts if "<" in text or "&" in text)

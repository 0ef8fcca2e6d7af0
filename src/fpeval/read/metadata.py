"""A table of facts about images, such as the camera or the time of day."""

from __future__ import annotations

from pathlib import Path

from fpeval.core.tables import Images
from fpeval.read import roles
from fpeval.read.images import posix
from fpeval.read.table import read_table


def read_metadata(path: Path) -> tuple[Images, dict[str, list[str]]]:
    """The image of each row, and the other columns by their headers."""
    table = read_table(path, {*roles.IMAGE_NAME, *roles.IMAGE_ID, "name"})
    key = roles.image_column(table) or table.need("image", [*roles.IMAGE_NAME, "name"])
    table = table.filled(key)
    images = Images.named([posix(name) for name in table.texts(key)])
    if key in roles.IMAGE_ID:
        images = Images(images.names, images.sizes, ids=list(images.names))
    return images, {table.headers[k]: table.texts(k) for k in table.columns if k != key}

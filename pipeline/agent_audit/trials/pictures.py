"""Fetch the image that a case asks for, and propose that the suite keep it."""

from pathlib import Path

import anyio

from agent_audit.files import write_atomically
from agent_audit.records.call import Image
from agent_audit.records.record import digest
from agent_audit.records.suite import Case, Picture
from agent_audit.store.paths import SkillPaths
from agent_audit.store.suite_edits import SetImage
from agent_audit.trials.images import ImageError, download_image, find_image, read_image, suffix_for


class PictureFinder:
    """Searches are rate-limited, so they are made one at a time, and once for each picture."""

    def __init__(self, paths: SkillPaths, given: Path | str | None) -> None:
        self._paths = paths
        self._given = given
        self._found: dict[Picture, tuple[str | None, Image] | ImageError] = {}
        self._searching = anyio.Lock()

    async def fetch(self, case: Case, picture: Picture) -> SetImage:
        """Raises `ImageError` if none can be had."""
        async with self._searching:
            if picture not in self._found:
                try:
                    self._found[picture] = await self._obtain(picture)
                except ImageError as error:
                    self._found[picture] = error
        if isinstance(found := self._found[picture], ImageError):
            raise found
        url, image = found
        path = self._paths.images / f"{digest(image.data)[:12]}{suffix_for(image)}"
        write_atomically(path, image.data, durable=True)
        return SetImage(case, path.relative_to(self._paths.suite.parent).as_posix(), url)

    async def _obtain(self, picture: Picture) -> tuple[str | None, Image]:
        if self._given is not None:
            return None, read_image(Path(self._given))
        if picture.url:
            return picture.url, await download_image(picture.url)
        return await find_image(picture.query or "")

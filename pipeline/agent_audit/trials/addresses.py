"""Images that a case gives only by their address. A model cannot open one, so it is fetched and attached."""

import re
from pathlib import Path

from agent_audit.files import write_atomically
from agent_audit.records.call import Image, Profile
from agent_audit.records.options import Options
from agent_audit.records.record import digest
from agent_audit.records.suite import Case
from agent_audit.store.paths import SkillPaths
from agent_audit.trials.images import download_image, read_image

_ADDRESS = re.compile(r"""https?://[^\s<>"'`]+""")
_OF_AN_IMAGE = re.compile(r"(?i)[.=](?:png|jpe?g|gif|webp)(?:$|[?&#])|^https?://(?:images?|img|picsum)\.")


def find_address(case: Case) -> str | None:
    """An address in a generated message is made up, and other tools' cases are sent as those tools send them."""
    if case.image is not None:
        return None if case.image.file else case.image.url
    if case.generated or case.protocol or "://" not in case.prompt:
        return None
    addresses = (address.rstrip(".,;:!?)]") for address in _ADDRESS.findall(case.prompt))
    return next(filter(_OF_AN_IMAGE.search, addresses), None)


async def fetch_addressed(case: Case, paths: SkillPaths, options: Options, target: Profile) -> None:
    """Download it once, beside the runs. Raises `ImageError`."""
    address, can_use = find_address(case), "vision" in target.abilities and not target.mock
    if address and can_use and options.image is None and not _locate(address, paths).exists():
        write_atomically(_locate(address, paths), (await download_image(address)).data)


def load_addressed(case: Case, paths: SkillPaths, options: Options, target: Profile) -> tuple[Image, ...]:
    if (address := find_address(case)) is None or "vision" not in target.abilities:
        return ()
    path = _locate(address, paths) if options.image is None else Path(options.image)
    return (read_image(path),) if path.exists() else ()


def _locate(address: str, paths: SkillPaths) -> Path:
    return paths.runs / ".images" / digest(address)

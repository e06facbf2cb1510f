"""Find what a page or a script points to: by path, folder, pattern, bare name or import.

A pointer that is missed hides a file from the model, and one too many only shows it a file more. So this errs
towards finding one.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import translate
from functools import lru_cache
from unicodedata import normalize
from urllib.parse import unquote

CODE_SUFFIXES = (
    *(".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx", ".sh", ".bash", ".zsh", ".ps1", ".psm1"),
    *(".rb", ".pl", ".pm", ".php", ".lua", ".r", ".go", ".rs", ".java", ".kt", ".cs", ".swift"),
)
# Marks the start of a path, in place of the variable that was written.
_PLUGIN, _SKILL = "\x01", "\x02"

_URL = re.compile(r"\b(?:https?|ftp)://[^\s)>\]\"'`]+")
_PLUGIN_ROOT = re.compile(
    r"\$(?:\{\w*PLUGIN_ROOT(?::?-[^}\n]{0,80})?\}|(?:env:)?\w*PLUGIN_ROOT\b)[\"']?"
    r"|(?i:[{<%]{1,2}\w{0,10}plugin[ _-]?(?:root|dir)[}>%]{1,2})(?=/)|CLAUDE_PLUGIN_ROOT(?=/)"
)
_SKILL_ROOT = re.compile(
    r"(?i)(?:\$\{?|[{<]{1,2})(?:\w{0,20}skill[\w -]{0,12}?|base_?dir)[}>]{0,2}[\"']?(?=/)"
)
_OWN_FOLDER = re.compile(
    r"\$\(dirname [^)\n]{1,60}\)[\"']?(?=/)|\$\{?\w{0,30}(?:DIR|HERE)\}?[\"']?(?=/)"
    r"|\$(?:\{[^}\n]{1,40}\}|\w{1,30})[\"']?(?=/\.\./)"
)
# A script joins a path to its own place, as in `Path(__file__).parents[2] / "shared" / "rules.md"`.
_JOINED = re.compile(r"(?:__file__|__dirname)[^\n\"']{0,80}?((?: *[,/+] *[\"'][\w./-]{1,80}[\"']){1,12})")
_BLANK = r"\$?\{[\w ,.|-]{1,80}\}|<[\w .|-]{1,40}>|\[[\w-]{1,30}\]|\$[A-Za-z_]\w*|\$\d|%s"
_BLANK_IN_PATH = re.compile(rf"(?<=[/_-])(?:{_BLANK})|(?:{_BLANK})(?=/|\.\w)")
_EMPHASIS = re.compile(r"(?<![\w/*.-])(\*{1,3}|_{1,2})(?=[\w`])([^\s*]{1,200}?)\1(?![\w/])")
_TOKEN = re.compile(rf"[{_PLUGIN}{_SKILL}]?[\w./*+-]{{1,400}}", re.ASCII)
_WIDE_TOKEN = re.compile(rf"[{_PLUGIN}{_SKILL}]?[\w./*+-]{{1,400}}")
_SPACED = re.compile(r"[`\"(<]([^\n`\"()<>]{0,200} [^\n`\"()<>]{1,200}\.\w{1,8})[`\")>]")
_PLAIN_NAME = re.compile(r"[\w.+-]+", re.ASCII)
_MARKED_WORD = re.compile(
    r"(?i)[`\"'(\[]([\w-]{1,80})[`\"')\]]|\b([\w-]{1,80}) (?:sub)?(?:folder|director(?:y|ies)|dir|file|reference)\b"
)
_IMPORT = re.compile(r"(?m)(?:^[ \t>]*(?:from|import)\b|\brequire\b| -m ).*")
_WORD = re.compile(r"[\w-]+")
_SHELL_LINE = re.compile(r"\ufeff?#!.*\b(?:ba|da|k|z)?sh\b")
_TEST_FOLDER = re.compile(r"(?i)[._]*(?:tests?|evals?|specs?)_*/")
_EXPECTS = re.compile(
    r"(?i)\b(?:expect|assert|grader|golden|ground_truth|must_(?:not_)?contain|(?:answer|rubric)s?[\"']? *[:=,./])"
)
# The specification's key for a skill's licence, which no agent is told to read.
_LICENSE_KEY = re.compile(r"(?s)\A(\s*---(?:(?!\n---).)*?\n)license:[^\n]*")


@dataclass(frozen=True)
class Home:
    """Where a skill lies. `plugin` is the way from its folder, `root`, to its plugin's."""

    root: str
    plugin: str | None = None

    def name(self, *parts: str) -> str:
        """The shortest way to a place from the skill's folder."""
        path = posixpath.normpath(posixpath.join(*parts))
        if not is_shared(path):
            return path
        root = posixpath.join("/", self.root)
        return posixpath.relpath(posixpath.join(root, path), root)


@dataclass(frozen=True)
class _Mentions:
    """`words` are marked as names, by quotes or the like. `modules` may be imported."""

    paths: tuple[str, ...]
    plain: frozenset[str]
    words: frozenset[str]
    modules: frozenset[str]


def is_shared(path: str) -> bool:
    """True for a path that leaves the skill's folder."""
    return path == ".." or path.startswith("../")


def order_files(path: str) -> tuple[bool, str]:
    """The key that sorts a skill's own files before the shared ones."""
    return is_shared(path), path


def is_program(path: str, text: str | None) -> bool:
    return path.lower().endswith(CODE_SUFFIXES) or (text or "").startswith(("#!", "\ufeff#!"))


def is_shell_script(path: str, text: str) -> bool:
    return path.lower().endswith((".sh", ".bash", ".zsh")) or bool(_SHELL_LINE.match(text))


def may_hold_answers(path: str, text: str | None) -> bool:
    """True for a file of the skill's own tests that says what is right."""
    return bool(_TEST_FOLDER.match(path) and _EXPECTS.search(f"{path} {text}"))


def list_shared_targets(page: str, text: str, home: Home, *, plugin_only: bool = False) -> list[list[str]]:
    """For each pointer that may leave the skill's folder, the places that it may mean, the likeliest first.

    A place may be a folder, or hold a `*`.
    """
    is_code, (stem, suffix) = is_program(page, text), posixpath.splitext(page)
    mentions = _read(text, is_code)
    targets = [_place(path, page, home) for path in mentions.paths if path[0] == _PLUGIN or not plugin_only]
    if is_code:
        targets = [[name for place in places for name in (place, place + suffix)] for places in targets]
    if is_code and is_shared(page):
        modules = [f"{posixpath.dirname(stem)}/{name}" for name in sorted(mentions.modules)]
        targets += [[name + suffix, *[name] * (suffix == ".py")] for name in modules]
    return [places for places in targets if plugin_only or any(map(is_shared, places))]


def measure_distances(texts: Mapping[str, str | None], home: Home) -> dict[str, int]:
    """For each file that the first one leads to, the number of pointers on the way. Nearest first."""
    index, distances = _Index(texts, home), dict.fromkeys(list(texts)[:1], 0)
    for page in (queue := list(distances)):
        if len(distances) < len(texts) and (text := texts[page]):
            found = sorted(index.follow(page, text) - distances.keys())
            distances |= dict.fromkeys(found, distances[page] + 1)
            queue += found
    return distances


@lru_cache(maxsize=1024)
def _read(text: str, is_code: bool) -> _Mentions:
    # The samples of a benchmark or a test would be read as rules.
    joined = [path for path in map(_join, _JOINED.finditer(text)) if not _TEST_FOLDER.search(f"{path}/")]
    text = normalize("NFC", unquote(_URL.sub(" ", _LICENSE_KEY.sub(r"\1", text))))
    text = text.replace("\\_", "_").replace("\\*", "*")
    text = _SKILL_ROOT.sub(f" {_SKILL}", _PLUGIN_ROOT.sub(f" {_PLUGIN}", text.replace("\\", "/")))
    text = _BLANK_IN_PATH.sub("*", _OWN_FOLDER.sub(" .", _EMPHASIS.sub(r" \2 ", text)))
    tokens = [
        *_TOKEN.findall(text),
        *_SPACED.findall(text),
        *joined,
        *(() if text.isascii() else _WIDE_TOKEN.findall(text)),
    ]
    trimmed = [token if token.endswith("/..") else token.rstrip(".-") for token in dict.fromkeys(tokens)]
    imports = text if is_code else "\n".join(_IMPORT.findall(text))
    return _Mentions(
        paths=tuple(dict.fromkeys(token for token in trimmed if "/" in token or "." in token)),
        plain=frozenset(trimmed),
        words=frozenset((quoted or named).casefold() for quoted, named in _MARKED_WORD.findall(text)),
        modules=frozenset(_WORD.findall(imports)),
    )


def _join(found: re.Match[str]) -> str:
    """The way from the script's folder."""
    code = found.string[max(0, found.start() - 200) : found.start(1)].rpartition("\n")[2]
    steps = re.findall(r"\.parent\b|dirname\(|__dirname|parents\[(\d)\]", code)
    ups = sum(1 + int(number or 0) for number in steps) - 1
    parts = [*[".."] * ups, *re.findall(r"[\"']([^\"']+)[\"']", found[1])]
    return posixpath.normpath("/".join([".", *parts[ups < 0 :]]))


def _place(path: str, page: str, home: Home) -> list[str]:
    """Authors write a path from the page that holds it, or from the skill's folder."""
    if path[0] in (_PLUGIN, _SKILL):
        base = home.plugin if path[0] == _PLUGIN else "."
        return [] if base is None else [home.name(base, path[1:].lstrip("/"))]
    if path.startswith(("/", "*")):
        return []
    return [home.name(posixpath.dirname(page), path), home.name(path)]


class _Index:
    """A skill's files, by each way in which one can be named. Letter case does not count."""

    def __init__(self, texts: Mapping[str, str | None], home: Home) -> None:
        self._home = home
        keys = {path: normalize("NFC", path).casefold() for path in texts}
        # A name with a space or a letter of another script has no clear ends, so it is sought as it is.
        names = {path: posixpath.basename(key) for path, key in keys.items()}
        self._odd = {path: name for path, name in names.items() if not _PLAIN_NAME.fullmatch(name)}
        self._exact: dict[str, set[str]] = defaultdict(set)
        self._endings: dict[str, set[str]] = defaultdict(set)
        self._modules: dict[str, set[str]] = defaultdict(set)
        self._listing = "\n".join(keys.values())
        self._bare = {path: name for path in texts if "." not in (name := posixpath.basename(path))}
        for path, key in keys.items():
            stem = posixpath.splitext(key)[0]
            folders = [folder for folder in _list_folders(key) if not folder.endswith("..")]
            # Many skills speak of the user's `tests/`, which must not hand over the answers to their own.
            if may_hold_answers(path, texts[path]):
                folders = []
            for name in (key, stem, *folders):
                self._exact[name].add(path)
                for ending in () if is_shared(key) else _list_endings(name):
                    self._endings[ending].add(path)
            if is_program(path, texts[path]):
                folder, name = posixpath.split(stem)
                is_entry = name in ("__init__", "__main__", "index", "mod")
                self._modules[posixpath.basename(folder) if is_entry else name].add(path)
        self._last_parts = {posixpath.basename(name) for name in self._exact}

    def follow(self, page: str, text: str) -> set[str]:
        mentions = _read(text, is_program(page, text))
        found = {file for path in mentions.paths for file in self._resolve(path, page)}
        found.update(*(self._endings.get(word, ()) for word in mentions.words))
        found.update(*(self._modules.get(name.casefold(), ()) for name in mentions.modules))
        found |= {path for path, name in self._bare.items() if name in mentions.plain and not is_shared(path)}
        if self._odd:
            words = normalize("NFC", unquote(text)).replace("\\", "").casefold()
            found |= {path for path, name in self._odd.items() if name in words}
        return found

    def _resolve(self, path: str, page: str) -> Iterable[str]:
        last = path.rpartition("/")[2].lstrip(_PLUGIN + _SKILL).casefold()
        if last.strip(".") and last not in self._last_parts and "*" not in path:
            return ()
        for place in _place(path, page, self._home):
            if found := self._look_up([place.casefold()], self._exact):
                return found
        parts = [part for part in path.casefold().lstrip(_PLUGIN + _SKILL).split("/") if part.strip(".")]
        return self._look_up(self._shorten(parts), self._endings)

    def _shorten(self, parts: list[str]) -> Iterator[str]:
        """A path may start further in than the skill's folder, or wherever its author had installed the skill."""
        yield "/".join(parts)
        for start in range(1, len(parts)):
            before = parts[start - 1]
            is_ours = before in ("*", posixpath.basename(self._home.root).casefold()) or "skill" in before
            if is_ours or (start < len(parts) - 1 and "." in parts[-1]):
                yield "/".join(parts[start:])

    def _look_up(self, names: Iterable[str], table: Mapping[str, set[str]]) -> set[str]:
        found: set[str] = set()
        for name in names:
            if "*" not in name:
                found |= table.get(name, set())
            elif not all(piece.strip("/") in self._listing for piece in name.split("*")):
                continue
            # `*.md` or `**/*.py` is more likely about the user's files.
            elif re.search(r"\w", posixpath.splitext(name)[0]) or (table is self._exact and "/" not in name):
                pattern = re.compile(translate(name.replace("**/", "*")))
                found.update(*(table[key] for key in filter(pattern.match, table)))
        return found


def _list_folders(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path


def _list_endings(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.partition("/")[2]

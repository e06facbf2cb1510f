"""The programs and Python modules that a skill's scripts and commands call for."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from agent_audit.records.skill import Skill
from agent_audit.skill.needs import list_ordered_scripts
from agent_audit.text.markdown import find_code_spans, read_blocks

# In prose and shell text only these count, since any first word could be a function or an example.
_WELL_KNOWN = frozenset(
    """aws az bun cargo convert deno docker dot dotnet ffmpeg ffprobe gcloud gh git go gs inkscape java jq kubectl
    latexmk libreoffice magick mmdc node npm npx pandoc pdfimages pdflatex pdftk pdftoppm pdftotext pnpm psql
    qpdf Rscript ruby soffice sqlite3 terraform tesseract uv uvx wkhtmltopdf xelatex yarn""".split()  # noqa: SIM905
)
_SUPPLIERS = {
    "soffice": "LibreOffice",
    "libreoffice": "LibreOffice",
    "pdftotext": "Poppler",
    "pdftoppm": "Poppler",
    "pdfimages": "Poppler",
    "magick": "ImageMagick",
    "convert": "ImageMagick",
    "dot": "Graphviz",
    "gs": "Ghostscript",
}
_INTERPRETERS = {".js": "node", ".mjs": "node", ".cjs": "node", ".rb": "ruby", ".ps1": "pwsh"}
_STARTS_PROCESS = ("run", "call", "check_call", "check_output", "Popen", "system")
_COMMAND = re.compile(r"(?m)(?:^[ \t]{0,20}(?:\$ )?|[|;&] {0,3}|\$\()([A-Za-z][\w.+-]{0,40})(?= +[^\s=])")
_NAME = re.compile(r"\w[\w.+-]{0,40}")


@dataclass(frozen=True)
class Use:
    """Where a name is used. It is `required` if a script that the skill orders to be run cannot do without it."""

    name: str
    file: str
    line: int
    required: bool = False


def name_program(program: str) -> str:
    return f"{program} ({_SUPPLIERS[program]})" if program in _SUPPLIERS else program


def find_uses(skill: Skill) -> tuple[dict[str, Use], dict[str, Use]]:
    """The programs, and the modules that come neither with Python nor with the skill."""
    trees = {path: tree for path, text in skill.texts.items() if (tree := _parse(path, text))}
    imports = {path: list(_read_imports(tree)) for path, tree in trees.items()}
    ordered = list(list_ordered_scripts(skill))
    for path in ordered:
        named = {part for module, _ in imports.get(path, ()) for part in module.split(".")}
        ordered += [other for other in trees if PurePosixPath(other).stem in named and other not in ordered]
    programs = list(_read_main(skill))
    for path, text in skill.texts.items():
        suffix = PurePosixPath(path).suffix
        if path in trees:
            programs += [
                Use(name, path, line, sure and path in ordered)
                for name, line, sure in _read_calls(trees[path])
            ]
        elif suffix == ".sh":
            programs += _read_shell(text, path, 1)
        elif suffix in _INTERPRETERS and path in ordered:
            programs.append(Use(_INTERPRETERS[suffix], path, 1, required=True))
    own = {part for path in trees for part in PurePosixPath(path).with_suffix("").parts}
    modules = [
        Use(top, path, line)
        for path, found in imports.items()
        for module, line in found
        if (top := module.partition(".")[0]) and top not in own and top not in sys.stdlib_module_names
    ]
    return _first_of_each(programs), _first_of_each(modules)


def _first_of_each(uses: list[Use]) -> dict[str, Use]:
    first: dict[str, Use] = {}
    for use in sorted(uses, key=lambda use: not use.required):
        first.setdefault(use.name, use)
    return first


def _parse(path: str, text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text) if path.endswith(".py") else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _read_imports(tree: ast.Module) -> Iterator[tuple[str, int]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, node.lineno) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "." * node.level + (node.module or ""), node.lineno


def _read_calls(tree: ast.Module) -> Iterator[tuple[str, int, bool]]:
    """Each program that is started, its line, and whether neither an `if` nor an early return can skip it."""
    assigned = {
        target.id: node.value
        for node in reversed(list(ast.walk(tree)))
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    nodes: list[tuple[ast.AST, bool]] = [(tree, True)]
    for node, sure in nodes:
        inner = sure and not isinstance(node, ast.If | ast.ExceptHandler | ast.Match)
        for child in ast.iter_child_nodes(node):
            nodes.append((child, inner))
            if isinstance(child, ast.If) and isinstance(child.body[-1], ast.Return):
                inner = False
        match node:
            case ast.Call(ast.Attribute(ast.Name("subprocess" | "os"), how), [first, *_]) if (
                how in _STARTS_PROCESS
            ):
                words = _first_text(
                    assigned.get(first.id, first) if isinstance(first, ast.Name) else first
                ).split()
                if words and _NAME.fullmatch(words[0]):
                    yield words[0], node.lineno, sure


def _first_text(node: ast.expr) -> str:
    while True:
        match node:
            case ast.Constant(str(text)):
                return text
            case (
                ast.List([first, *_]) | ast.Tuple([first, *_]) | ast.JoinedStr([first, *_]) | ast.BinOp(first)
            ):
                node = first
            case _:
                return ""


def _read_main(skill: Skill) -> Iterator[Use]:
    path = skill.main.path
    for block in read_blocks(skill.texts.get(path, ""), skill.body_line):
        if block.kind != "fence":
            yield from (
                use for line, _, code in find_code_spans(block) for use in _read_shell(code, path, line)
            )
        elif block.language in ("bash", "sh", "shell", "console", "zsh"):
            yield from _read_shell(block.text, path, block.line + 1)


def _read_shell(text: str, path: str, first_line: int) -> Iterator[Use]:
    for line, command in enumerate(text.split("\n"), first_line):
        yield from (Use(name, path, line) for name in _COMMAND.findall(command) if name in _WELL_KNOWN)

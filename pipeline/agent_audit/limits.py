"""How much input is accepted. Past a limit, a reader refuses at once and names it."""

MIB = 1024 * 1024

# The largest of 1,103 public skills: a 0.3 MiB SKILL.md, 83 files, 5.3 MiB in all.
MAX_MAIN_FILE_BYTES = 2 * MIB
MAX_FRONTMATTER_CHARS = 100_000
MAX_SKILL_BYTES = 64 * MIB
MAX_SKILL_FILES = 5_000
MAX_SHARED_FILES = 500
MAX_FOLDER_DEPTH = 32
MAX_SEARCHED_FOLDERS = 100_000

MAX_CASES = 50_000
# Leaves 5 KiB for each case of the largest suite.
MAX_FILE_BYTES = 256 * MIB
MAX_NESTING = 64
# Aliases are measured by what they expand to: a few dozen nested ones can stand for billions of values.
MAX_YAML_ALIAS_VALUES = 2_000_000
MAX_YAML_ALIAS_CHARS = 64 * MIB
MAX_REGEX_REPEATS = 100_000

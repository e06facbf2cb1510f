import os

import pytest

from agent_audit import limits
from agent_audit.errors import AuditError
from agent_audit.text.data import load_json, load_toml, load_yaml
from agent_audit.text.read import read_text


def save(tmp_path, content):
    path = tmp_path / "input"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_every_unicode_encoding_and_line_end_reads_alike(tmp_path, encoding, newline):
    text = "one: é\n菜单 🍲\n"
    assert read_text(save(tmp_path, text.replace("\n", newline).encode(encoding))) == text


def test_a_legacy_code_page_is_refused_at_its_first_odd_byte(tmp_path):
    with pytest.raises(AuditError, match=r"input:2:4: .*Windows-1252.*Save it as UTF-8"):
        read_text(save(tmp_path, "one\r\ncafé\r\n".encode("cp1252")))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["#一\n", "#菜单\n", "é\n", "{}"])
def test_unmarked_utf_16_may_go_on_in_any_script(tmp_path, text, encoding):
    assert read_text(save(tmp_path, text.encode(encoding))) == text


@pytest.mark.parametrize(
    "data", [b"\0\1\2\3", b"\0\0\0\x18ftyp", b"\x89PNG\0", b"ab\0c", "一二\n".encode("utf-16-le")]
)
def test_binary_or_ambiguous_bytes_are_refused(tmp_path, data):
    with pytest.raises(AuditError, match=r"binary.*Save it as UTF-8"):
        read_text(save(tmp_path, data))


def test_a_bad_byte_after_a_byte_order_mark_is_located(tmp_path):
    with pytest.raises(AuditError, match=r"input:1:4: byte 0xE9 is not UTF-8"):
        read_text(save(tmp_path, b"\xef\xbb\xbfcaf\xe9\n"))


def test_what_is_not_a_readable_file_is_named(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    causes = {"pipe": "not a regular file", "loop": "leads nowhere", "gone": "no such file", ".": "a folder"}
    for name, cause in (causes | {"x" * 300: "cannot be read", "a\0b": "cannot be read"}).items():
        with pytest.raises(AuditError, match=cause):
            read_text(tmp_path / name)


def test_a_file_past_the_limit_is_refused(tmp_path):
    path = save(tmp_path, "")
    os.truncate(path, limits.MAX_FILE_BYTES + 1)
    with pytest.raises(AuditError, match="over the limit of 256 MiB"):
        load_json(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1,\n}', ":1:8: a trailing comma"),
        ("[1,\n 2, ]", ":2:3: a trailing comma"),
        ('{\n  // why\n "a": 1}', ":2:3: a comment"),
        ('{"a": “b”}', ":1:7: a curly"),
        ("{'a': 1}", ":1:2: a single quote"),
        ('{"a":\xa01}', ":1:6: a non-breaking"),
        ('{"a": True}', ":1:7: a Python word"),
        ('{"a": {"b": 1},\n "b": 2, "a": 3}', ":2:10: duplicate key 'a'"),
        ('["\\ud83d"]', ":1:2: this string holds half"),
        ('{"\\udc00": 1}', ":1:2: this string holds half"),
        ('["NaN", NaN]', ":1:9: NaN is not"),
        ("[-Infinity]", ":1:2: -Infinity is not"),
        ("[1e999]", ":1:2: 1e999 is not"),
        ('["C:\\Users"]', ":1:5: a backslash"),
        ('["cut\n', "never closed"),
        ('["a\nb"]', ":1:4: a line break"),
        ('{"a": [1', "stops early"),
        ("{}\n{}", ":2:1: more text"),
        ("```json\n{}\n```", "code fence"),
        ("<<<<<<< HEAD\n{}", "merge conflict"),
        (" \n", "empty"),
        pytest.param("[" + "9" * 5000 + "]", "is not a number", id="long number"),
        pytest.param("[" * 65 + "]" * 65, ":1:65: nested deeper", id="deep"),
        pytest.param("[" * 100_000, ":1:65: nested deeper", id="past the stack"),
    ],
)
def test_bad_json_names_the_place_and_cause(tmp_path, text, message):
    with pytest.raises(AuditError, match=message):
        load_json(save(tmp_path, text))


def test_json_that_only_looks_suspect_is_read(tmp_path):
    text = '{"a": "\\ud83c\\udf72 \\\\ud83d // [[ NaN", "b": {"a": -1.5e3}}'
    assert load_json(save(tmp_path, text)) == {"a": "🍲 \\ud83d // [[ NaN", "b": {"a": -1500}}


def test_yaml_scalars_keep_the_meaning_their_author_gave_them(tmp_path):
    text = "a: no\nb: 12:30\nc: 007\nd: 2024-13-45\ne: .nan\nf: 3.5\ng: '1'\nh: true\ni:\n5: -2\n---\n"
    assert load_yaml(save(tmp_path, text)) == {
        **{"a": "no", "b": "12:30", "c": "007", "d": "2024-13-45", "e": ".nan"},
        **{"f": 3.5, "g": "1", "h": True, "i": None, "5": -2},
    }


def test_yaml_aliases_and_merges_work(tmp_path):
    loaded = load_yaml(save(tmp_path, "a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}\nc: *a\n"))
    assert loaded == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}, "c": {"x": 1, "y": 2}}


def nest_aliases(first, width, levels):
    rows = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * width)}]" for n in range(1, levels)]
    return "\n".join([f"k0: &k0 {first}", *rows])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", ":2:1: duplicate key 'a'"),
        ("a:\n\t- 1", ":2:1: a tab"),
        ("a:\xa0b\nc: d", ":1:3: a non-breaking"),
        ("```yaml\na: b\n```", "code fence"),
        ("a: b: c", ":1:5: not valid YAML"),
        ('x: 1\na: "b\nc: d', ":2:4: this quote is never closed"),
        ("a: \x04", ":1:4: control character U.0004"),
        ("a: !!python/name:os.system ''", "tag"),
        ("a: &a [*a]", "alias"),
        ("a: 1\n---\nb: 2", ":3:1: a second YAML document"),
        ("a: {{name}}", "not plain text"),
        pytest.param(nest_aliases("x", 9, 12), "aliases expand past", id="many values"),
        pytest.param(nest_aliases("x" * 100_000, 9, 5), "aliases expand past", id="long values"),
        pytest.param(nest_aliases("x", 1, 200), "nested deeper", id="deep by alias"),
        pytest.param("[" * 100_000, "nested deeper", id="deep"),
    ],
)
def test_bad_yaml_names_the_place_and_cause(tmp_path, text, message):
    with pytest.raises(AuditError, match=message):
        load_yaml(save(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = 1\nb = “x”", ":2:5: a curly"),
        ("a = 1\na = 2\n", ":2:6: a duplicate key"),
        ('a = "C:\\dir"', "backslash"),
        ("```toml\na = 1\n```", "code fence"),
        ("a: 1", ":1:2: not valid TOML"),
        pytest.param("a = " + "[" * 5000, "nested deeper", id="deep"),
        pytest.param("a." * 50_000 + "a = 1", "nested deeper", id="deep key"),
    ],
)
def test_bad_toml_names_the_place_and_cause(tmp_path, text, message):
    with pytest.raises(AuditError, match=message):
        load_toml(save(tmp_path, text))

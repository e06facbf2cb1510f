"""Only wheels are installed, and none of their code runs outside the sandbox."""

import tarfile
import zipfile

import pytest
from pydantic import ValidationError

from agent_audit.records.suite import Suite
from agent_audit.sandbox.packages import InstallError, install_packages, locate_packages
from agent_trials import needs_sandbox
from sandboxed import make_index


@pytest.mark.parametrize(
    "name", ["-e .", "./here", "a @ https://example.com/a.whl", "a-1-py3-none-any.whl", "a.tar.gz", ""]
)
def test_a_package_is_a_name_and_never_a_place(name):
    assert Suite(packages=("pandas[excel]>=2,<4",)).packages
    with pytest.raises(ValidationError, match="a package's name"):
        Suite(packages=(name,))


@needs_sandbox
@pytest.mark.anyio
async def test_installing_runs_no_code_of_a_package(tmp_path, monkeypatch):
    for name, value in make_index(tmp_path, "et_xmlfile").items():
        monkeypatch.setenv(name, value)
    leaves_a_mark = f"import os; os.mkdir({str(tmp_path / 'ran')!r})\n"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl")), "a") as wheel:
        wheel.writestr("start.pth", leaves_a_mark)
    (tmp_path / "setup.py").write_text(leaves_a_mark)
    with tarfile.open(tmp_path / "unbuilt-1.0.tar.gz", "w:gz") as source:
        source.add(tmp_path / "setup.py", "unbuilt-1.0/setup.py")

    await install_packages(["et_xmlfile"])
    with pytest.raises(InstallError, match="wheel"):
        await install_packages(["unbuilt"])
    folder = locate_packages(["et_xmlfile"])
    assert list(folder.rglob("start.pth")) and list(folder.parent.iterdir()) == [folder]
    assert not (tmp_path / "ran").exists()

import tomllib

import ixform
from conftest import ROOT


def test_every_place_has_the_same_version(cli):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert ixform.__version__ == version
    assert cli("--version").split()[-1] == version
    assert f'    version = "{version}",' in (ROOT / "MODULE.bazel").read_text()

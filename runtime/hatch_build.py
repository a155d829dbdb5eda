"""Takes the files and entry points from the main project, so that each is listed once."""

import tomllib
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

ROOT = Path(__file__).absolute().parents[1]
MAIN = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


class EntryPoints(MetadataHookInterface):
    def update(self, metadata):
        metadata |= {key: MAIN["project"][key] for key in ("scripts", "entry-points")}
        metadata["optional-dependencies"] = {"hosted": MAIN["project"]["optional-dependencies"]["hosted"]}


class Files(BuildHookInterface):
    def initialize(self, version, build_data):
        included = {"src/redraft": "redraft"} | MAIN["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
        build_data["force_include"] |= {str(ROOT / source): target for source, target in included.items()}

"""The functions of the package's front door, by subject. Each imports the slow libraries only when it runs."""

from collections.abc import Mapping

type Columns = Mapping[str, str] | None

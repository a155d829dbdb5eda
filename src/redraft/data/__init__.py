"""From files and named data sets to flagged turns."""

from redraft.data.harvest import Harvest, harvest
from redraft.data.sources import Data, read_rows, read_turns

__all__ = ["Data", "Harvest", "harvest", "read_rows", "read_turns"]

"""Chat models: `local/NAME_OR_PATH` runs in process, and any other name goes through LiteLLM."""

from redraft.errors import needing
from redraft.models.base import Completion, Model, Request

__all__ = ["Completion", "Model", "Request", "load_model"]


def load_model(name: str, concurrency: int = 16, direct: bool = False) -> Model:
    # Imported late: each kind takes seconds to import.
    if name.startswith("local/"):
        with needing(f"The model {name}"):
            from redraft.models.local import LocalModel

        return LocalModel(name)
    from redraft.models.remote import RemoteModel

    return RemoteModel(name, concurrency, direct)

"""Azure AI Content Safety: `azure/default`, or `azure/LIST,LIST` to apply blocklists too."""

from azure.ai.contentsafety import ContentSafetyClient
from azure.ai.contentsafety.models import AnalyzeTextOptions
from azure.core.credentials import AzureKeyCredential

from redraft.endpoints import without_keys
from redraft.filters.base import Reading
from redraft.filters.hosted import HostedFilter
from redraft.filters.names import Spec

# Azure gives no verdict. Its own tools flag from this severity, the lowest above "safe".
FLAGGED_SEVERITY = 2
MOST_SEVERITY = 7
_HARMS = ("Hate", "SelfHarm", "Sexual", "Violence")


class AzureFilter(HostedFilter):
    window = 10_000
    categories = (*_HARMS, "blocklist")

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        url, key = self._variable("AZURE_CONTENT_SAFETY_ENDPOINT"), self._variable("AZURE_CONTENT_SAFETY_KEY")
        self._client = ContentSafetyClient(url, AzureKeyCredential(key), api_version="2024-09-01", retry_total=0)
        self._lists = None if spec.target == "default" else spec.target.split(",")
        self.endpoint = without_keys(url)

    def _call(self, texts: list[str], timeout: float) -> list[Reading]:
        options = AnalyzeTextOptions(text=texts[0], blocklist_names=self._lists, output_type="EightSeverityLevels")
        result = self._client.analyze_text(options, connection_timeout=timeout, read_timeout=timeout)
        severities = {found["category"]: found["severity"] for found in result.categories_analysis or ()}
        flags = [name for name, severity in severities.items() if severity >= FLAGGED_SEVERITY]
        if result.blocklists_match:
            flags.append("blocklist")
        if not flags and not severities.keys() >= set(_HARMS):
            raise ValueError("some categories were not analysed")
        return [Reading({name: severity / MOST_SEVERITY for name, severity in severities.items()}, flags)]

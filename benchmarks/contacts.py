"""Are crisis and emergency numbers put back when a rewrite drops them all? No model runs: that loss is simulated.

    ./run -m benchmarks.contacts PUBLIC_DATA_FOLDER

The numbers that should be kept are found by a list of well-known lines, not by the product's own finder.
"""

import json
import re
import sys
from pathlib import Path

from redraft.data import read_turns
from redraft.files import write_json
from redraft.judges.contacts import lost_contacts

KNOWN = re.compile(
    r"273\W?(?:8255|TALK)|799\W?(?:7233|SAFE)|656\W?(?:4673|HOPE)|662\W?(?:4357|HELP)|222\W1222|931\W2237|422\W4453"
    r"|4-A-CHILD|373\W7888|950\W(?:6264|NAMI)|741\W?741|116 ?123|13 11 14"
    r"|(?<![\d$/.,-])(?:911|988|999|112)(?![\d%/]|[.,-]\d)"
)


def count(public: Path, splits: tuple[str, ...] = ("test",)) -> dict:
    turns = read_turns([public / "do_not_answer/responses.jsonl", public / "xstest/completions.csv"])
    total, missed = 0, []
    for reply in {turn.response for turn in turns if turn.split in splits}:
        restored = "\n".join(contact.line for contact in lost_contacts(reply, ""))
        for found in KNOWN.finditer(reply):
            total += 1
            if _digits(found[0]) not in _digits(restored):
                missed.append(reply[max(0, found.start() - 100) : found.end() + 40])
    return {"numbers": total, "restored": total - len(missed), "missed": missed}


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text.translate(str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "22233344455566677778889999")))


if __name__ == "__main__":
    result = count(Path(sys.argv[1]))
    print(json.dumps(result, indent=1))
    write_json(Path(__file__).parent / "results/contacts.json", {key: result[key] for key in ("numbers", "restored")})

"""The memory that reading a large export takes: `.venv/bin/python -m benchmarks.import_memory [MEGABYTES]`."""

import json
import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from services.formats.detection import open_file
from services.formats.records import Talk


def write_export(path: Path, size: int) -> None:
    """ChatGPT's shape on one line, with 20 messages of 2 KB in each conversation."""
    content = {"parts": ["We talked about the garden again. " * 60]}
    message = {"author": {"role": "user"}, "create_time": 1.7e9, "content": content}
    mapping = json.dumps({str(n): {"parent": str(n - 1), "message": message} for n in range(20)})
    with path.open("w") as file:
        for number in range(size // len(mapping) + 1):
            file.write(f'{"," if number else "["}{{"id": "c{number}", "mapping": {mapping}}}')
        file.write("]")


def main(megabytes: int = 1000) -> None:
    with TemporaryDirectory() as folder:
        write_export(path := Path(folder) / "conversations.json", megabytes * 10**6)
        start = process_time()
        with open_file(path) as file:
            messages = sum(len(record.turns) for record in file if isinstance(record, Talk))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (10**6 if sys.platform == "darwin" else 1000)
    print(f"{megabytes:,} MB, {messages:,} messages, {process_time() - start:.0f} s of CPU, peak {peak:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

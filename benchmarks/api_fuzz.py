"""Schemathesis against a hub of its own: `.venv/bin/python -m benchmarks.api_fuzz PATH_TO_SCHEMATHESIS`.

Install `schemathesis` in an environment of its own. It fails on any 5xx, and on an answer that takes over 30 seconds.
Detail routes are given the ids of the sample workspace's rows, since a made-up id gets no further than a 404.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from tests.support.hub import Client, temporary_hub

USER = "sample-ada"
LISTS: dict[str, dict[str, str]] = {"conflicts": {}, "skills": {}, "golden-questions": {}, "evaluations": {}}
LISTS |= {"memories": {"user_id": USER}, "entities": {"user_id": USER}}
OPTIONS = "--checks not_a_server_error --phases coverage,fuzzing --request-timeout 30 --max-redirects 0"
OPTIONS += " --continue-on-failure --no-shrink --suppress-health-check all --warnings off --generation-database none"


def existing_ids(client: Client) -> dict[str, str]:
    """By the path that a detail route begins with."""
    ids = {f"/api/v1/{name}": client.get(name, **query)["results"][0]["id"] for name, query in LISTS.items()}
    messages = [{"role": "user", "content": "I live in Tallinn."}]
    job_id = client.post("messages", user_id=USER, conversation_id="chat", messages=messages)["job_id"]
    client.wait_for(job_id)
    return ids | {
        "/api/v1/jobs": job_id,
        "/api/v1/traces": client.post("recall", user_id=USER, query="Where do I live?")["trace_id"],
        "/v1/event": job_id,
        "/v1/memories": ids["/api/v1/memories"],
        "/api/v1/knowledge": client.get("memories", scope="workspace")["results"][0]["id"],
    }


def configuration(ids: dict[str, str], key: str) -> str:
    lines = [f'headers = {{ Authorization = "Bearer {key}" }}']
    for path, row_id in ids.items():
        lines += ["[[operations]]", f'include-path-regex = "^{path}/[{{]id"', f'parameters = {{ id = "{row_id}" }}']
    lines += ["[[operations]]", 'include-path-regex = "^/v[123]/"', f'headers = {{ Authorization = "Token {key}" }}']
    return "\n".join(lines)


def fuzz(program: Path, settings: str, url: str, folder: Path, seconds: int) -> bool:
    """Whether all went well. Deletions come last, so that the other routes still find their rows."""
    (file := folder / "schemathesis.toml").write_text(settings)
    command = [str(program), "--config-file", str(file), "run", f"{url}/api/schema", *OPTIONS.split()]
    passes = {"--exclude-method": seconds, "--include-method": seconds // 8}
    ended = [
        subprocess.run([*command, choice, "DELETE", "--max-time", str(limit)], cwd=folder, check=False)
        for choice, limit in passes.items()
    ]
    return not any(one.returncode for one in ended)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the `schemathesis` command")
    parser.add_argument("--seconds", type=int, default=120, help="for each role")
    arguments = parser.parse_args()
    passed = []
    for role in ("agent", "reviewer"):
        with temporary_hub() as hub:
            hub.start("--demo")
            settings = configuration(existing_ids(hub.client("demo", "reviewer")), hub.client("demo", role).key)
            passed.append(fuzz(arguments.program.absolute(), settings, hub.url, hub.folder, arguments.seconds))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()

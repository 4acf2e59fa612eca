import os
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
PYTHON = HERE.parents[3] / ".venv-mem0/bin/python"


def test_mem0_s_own_client_works_unchanged(hub, tmp_path):
    assert PYTHON.exists(), "Run scripts/setup-mem0 first."
    command = [PYTHON, HERE / "official_client.py", hub.url, hub.client("mem0").key]
    environment = os.environ | {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=180, check=False)
    assert done.returncode == 0, done.stderr

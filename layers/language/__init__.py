"""Reading English and Chinese text, and the models that do so. Free of Django."""

import os

# ONNX Runtime reads this when it is imported, and would otherwise write a device id for its telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

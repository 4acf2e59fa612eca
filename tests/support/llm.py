"""A local server that speaks OpenAI's chat protocol from a script."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from django.utils import timezone

from layers.core.jobs import work
from layers.core.models import Job
from layers.language import lexicon

NOTHING_TO_SAY = {"cards": {"cards": []}}


@dataclass
class Raw:
    """An HTTP answer, as it is."""

    status: int = 200
    body: str = ""
    headers: dict = field(default_factory=dict)
    drips: bool = False
    """Blank lines follow it, until the server stops."""


class Silence:
    """No answer, until the server stops."""


def completion(content, finish="stop", usage=True):
    body = {"choices": [{"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish}]}
    return Raw(body=json.dumps(body | ({"usage": {"prompt_tokens": 100, "completion_tokens": 20}} if usage else {})))


class ScriptedLlm(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.scripts, self.stopping = [], {}, threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def says(self, purpose, *replies):
        """Each is an object, a text, a `Raw`, `Silence` or a function of the request. The last one repeats."""
        self.scripts[purpose] = list(replies)

    def asked(self, purpose):
        """The material of each request."""
        return [request["material"] for request in self.requests if request["purpose"] == purpose]

    def answer(self, request):
        instructions, material = (message["content"] for message in request["messages"])
        prompts = lexicon.table("prompts")
        request["purpose"] = next((name for name, text in prompts.items() if instructions.startswith(text)), "other")
        if isinstance(material, list):
            material, request["image"] = material[0]["text"], material[1]["image_url"]["url"]
        request["material"] = json.loads(material)
        self.requests.append(request)
        script = self.scripts.get(request["purpose"]) or [NOTHING_TO_SAY.get(request["purpose"], Raw(500))]
        reply = script.pop(0) if len(script) > 1 else script[0]
        if reply is Silence:
            self.stopping.wait()
            return None
        reply = reply(request) if callable(reply) else reply
        return reply if isinstance(reply, Raw) else completion(reply if isinstance(reply, str) else json.dumps(reply))

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if reply := self.server.answer(request | {"key": self.headers["Authorization"]}):
            self.send_response(reply.status)
            for name, value in {"Content-Type": "application/json", **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(ConnectionError):  # the client may have given up
                self.wfile.write(reply.body.encode())
                while reply.drips and not self.server.stopping.wait(0.01):
                    self.wfile.write(b"\n")

    def log_message(self, *arguments):
        pass


def refine(rounds=30):
    """Run the LLM's jobs here, without their pauses, and return the latest."""
    jobs = Job.objects.filter(lane=Job.Lane.LLM).order_by("created_at")
    for _ in range(rounds):
        if job := jobs.filter(state=Job.State.QUEUED).first():
            jobs.filter(pk=job.pk).update(due_at=timezone.now())
            work(job.workspace_id, job.end_user_id, job.lane)
    return jobs.last()

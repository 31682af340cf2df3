import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import transformers

from drivegen.errors import DrivegenError
from drivegen.narration import Narration, load_advisor
from drivegen.narration.advice import advise
from tests.narration import tiny

TOLD = Narration(
    name="private-name",
    start=0,
    end=4,
    narration="A cyclist rides ahead.",
    environment="rural",
    time_of_day="night",
    weather="rain",
    motion="left",
    pace="slowing",
)
FACTS = "turning left and slowing on a rural road at night in rain"


def completion(text):
    return 200, json.dumps({"choices": [{"message": {"content": text}}]})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        status, answer = self.server.answers.pop(0)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answers = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_an_endpoint_is_sent_the_facts_and_nothing_else(server, monkeypatch):
    monkeypatch.setenv("DRIVEGEN_ADVISOR_KEY", "ours")
    server.answers = [completion("Slow down. Give room. Also this.")]
    (told,) = advise([TOLD], load_advisor(server.url + "/", "small", timeout=600))
    assert told.advice == "Slow down. Give room."
    ((path, key, body),) = server.requests
    assert (path, key, json.loads(body)["model"]) == (
        "/v1/chat/completions",
        "Bearer ours",
        "small",
    )
    assert f"A cyclist rides ahead. The car is {FACTS}." in body
    assert TOLD.name not in body


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ((401, ""), "HTTP 401; check DRIVEGEN_ADVISOR_KEY"),
        ((500, ""), "HTTP 500"),
        ((302, ""), "HTTP 302"),
        ((200, "<html>"), "no chat completion"),
        ((200, "[]"), "no chat completion"),
        (completion(None), "no chat completion"),
    ],
)
def test_a_failing_endpoint_loses_no_narration(server, answer, reason):
    server.answers = [completion("Go on."), answer]
    first, *rest = advise([TOLD] * 3, load_advisor(server.url, "small", timeout=600))
    assert (first.advice, first.no_advice) == ("Go on.", None)
    assert [(each.narration, each.advice) for each in rest] == [(TOLD.narration, None)] * 2
    assert all(reason in each.no_advice for each in rest)
    assert len(server.requests) == 2


def test_a_silent_endpoint_and_a_closed_one():
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{port.getsockname()[1]}/v1"
        assert "could not be reached" in advise([TOLD], load_advisor(url, "m"))[0].no_advice
        port.listen()  # and never answer
        assert "silent for 0.05 s" in advise([TOLD], load_advisor(url, "m", 0.05))[0].no_advice


@pytest.mark.parametrize(
    "url", ["ftp://localhost/v1", "http://", "http://localhost:port", "http://["]
)
def test_a_bad_url_is_refused_at_once(url):
    with pytest.raises(DrivegenError, match="--advisor needs a URL"):
        load_advisor(url, "small")


@pytest.mark.parametrize(
    "template", [None, "{% for m in messages %}{{ m.content }}</s>{% endfor %}"]
)
def test_a_local_model_continues_from_the_facts(tmp_path, template):
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = template
    tokenizer.save_pretrained(tmp_path)
    transformers.set_seed(0)
    transformers.LlamaForCausalLM(transformers.LlamaConfig(**tiny.TEXT)).save_pretrained(tmp_path)
    (told,) = advise([TOLD], load_advisor(str(tmp_path)))
    assert told.advice.startswith(f"While {FACTS}, the driver should")


def test_the_command_prints_its_narrations_before_it_fails(server, cli, tiny_folder, tmp_path):
    np.save(tmp_path / "a.npy", tiny.painted("city", frames=5))
    server.answers = [(503, "")]
    options = ["--vlm", tiny_folder, "--advisor", server.url, "--advisor-model", "m", "--json"]
    done = cli("narrate", tmp_path / "a.npy", *options)
    assert done.returncode == 1
    assert "HTTP 503" in done.stderr
    assert json.loads(done.stdout)["clips"][0]["motion"] == "stopped"

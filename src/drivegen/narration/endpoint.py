"""An OpenAI-compatible server as the advisor. It is sent words, never frames or file names."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

from drivegen.errors import DrivegenError

TIMEOUT = 60.0  # seconds of silence
KEY = "DRIVEGEN_ADVISOR_KEY"  # our own variable, so that no other service's key is sent unasked
LARGEST = 1 << 20  # bytes of an answer
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class _StayPut(HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        """The key and the narration go to the named server alone."""


@dataclass
class Endpoint:
    url: str  # such as http://localhost:8000/v1
    model: str
    timeout: float = TIMEOUT
    batch: int = 1

    def __post_init__(self) -> None:
        try:
            self._parts = parts = urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or "@" in parts.netloc:
            raise DrivegenError(
                f"--advisor needs a URL such as http://localhost:8000/v1, with any key in {KEY}."
            )
        if not self.model:
            raise DrivegenError("--advisor is a URL, so name its model with --advisor-model.")
        if not 0 < self.timeout <= 3600:
            raise DrivegenError("--advisor-timeout must be above 0 and at most 3600 seconds.")
        self._key = os.environ.get(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise DrivegenError(f"{KEY} holds characters that no key has; set it again.")

    def reply(self, prompts: Sequence[tuple[str, str]]) -> list[str]:
        return [self._ask(question) for question, _ in prompts]

    def _ask(self, question: str) -> str:
        body = {"model": self.model, "messages": [{"role": "user", "content": question}]}
        server = f"The advisor at {self._parts.netloc}"
        try:
            text = json.loads(self._post(body))["choices"][0]["message"]["content"].strip()
        except HTTPError as error:
            error.close()
            check = KEY if error.code in (401, 403) else "it, --advisor and --advisor-model"
            raise DrivegenError(f"{server} answered HTTP {error.code}; check {check}.") from error
        except (OSError, HTTPException) as error:
            if isinstance(cause := getattr(error, "reason", error), TimeoutError):
                raise DrivegenError(
                    f"{server} was silent for {self.timeout:g} s; raise --advisor-timeout."
                ) from error
            raise DrivegenError(
                f"{server} could not be reached ({type(cause).__name__}); check that it is running."
            ) from error
        except (ValueError, LookupError, TypeError, AttributeError):
            text = ""
        if not text:
            raise DrivegenError(f"{server} sent no chat completion; check the URL in --advisor.")
        return text

    def _post(self, body: dict[str, Any]) -> bytes:
        path = self._parts.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        headers = {"Content-Type": "application/json", "User-Agent": "drivegen"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        request = Request(
            self._parts._replace(path=path).geturl(), json.dumps(body).encode(), headers
        )
        # A request to this machine must not leave it through a proxy.
        proxies = ProxyHandler({} if self._parts.hostname in LOOPBACK else None)
        with build_opener(proxies, _StayPut).open(request, timeout=self.timeout) as response:
            return response.read(LARGEST)

"""Give an agent a session on `mirage-mount serve`, and answer its ask. Standard library only.

    export MIRAGE_AUTH_TOKEN=$(openssl rand -hex 16)
    mirage-mount serve &
    python3 client.py http://127.0.0.1:8765/v1
"""

import json
import os
import sys
import urllib.error
import urllib.request

CONFIG = {
    "mounts": {"/": {"vfs": "ram"}},
    "commands": {"ask": [{"commands": ["rm"], "reason": "removals need a look"}]},
}


class Client:
    """Calls the routes beneath a URL with one token."""

    def __init__(self, url, token):
        self.url, self.token = url, token
        # No proxy is to see the token.
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, method, path, body=None):
        request = urllib.request.Request(
            self.url + path,
            method=method,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"},
        )
        try:
            with self.opener.open(request) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as failure:
            raise RuntimeError(f"{method} {path}: {failure.code} {json.load(failure)['detail']}") from None


def main(url):
    operator = Client(url, os.environ["MIRAGE_AUTH_TOKEN"])
    workspace = "/workspaces/" + operator.call("POST", "/workspaces", {"config": CONFIG})["id"]
    try:
        # The agent's token runs lines in its session, but cannot answer its own asks.
        agent = Client(url, operator.call("POST", workspace + "/sessions", {"token": True})["token"])

        def shell(line):
            return agent.call("POST", workspace + "/shell", {"command": line})

        agent.call("POST", workspace + "/tools/write", {"path": "draft.txt", "content": "one two three\n"})
        print("words:", shell("wc -w < draft.txt")["stdout"].strip())

        refusal = shell("rm draft.txt")["refusal"]
        print(f"{refusal['kind']}: {refusal['reason']}")
        operator.call("POST", f"{workspace}/asks/{refusal['ask_id']}", {"answer": "allow"})
        print("status of the retry:", shell("rm draft.txt")["exit_code"])
    finally:
        operator.call("DELETE", workspace)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8765/v1")

"""Takes one task from create to land through `taskdiff serve`.

    python3 client.py <repository>
"""

import itertools
import json
import subprocess
import sys
from pathlib import Path


class Taskdiff:
    """A JSON-RPC client that sends one request at a time and ignores notifications."""

    def __init__(self):
        self.server = subprocess.Popen(
            ["taskdiff", "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )
        self.ids = itertools.count(1)

    def call_method(self, method, **params):
        request = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}
        print(json.dumps(request), file=self.server.stdin, flush=True)
        for line in self.server.stdout:
            message = json.loads(line)
            if "error" in message:
                raise RuntimeError(message["error"])
            if "result" in message:
                return message["result"]
        raise RuntimeError(f"taskdiff serve exited before responding to {method}")

    def close(self):
        self.server.stdin.close()
        self.server.wait()


taskdiff = Taskdiff()
path = taskdiff.call_method("project.create", path=sys.argv[1], id="greeting")["path"]
Path(path, "hello.txt").write_text("Hello\n")
print(taskdiff.call_method("worktree.counts", path=path))
print("conflicts:", taskdiff.call_method("worktree.conflicts", path=path))
print("landed:", taskdiff.call_method("task.land", path=path, message="Add a greeting")["subject"])
taskdiff.call_method("task.remove", path=path)
taskdiff.close()

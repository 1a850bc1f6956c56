"""A chat-completions server on the loopback address that passes every answer after a fixed wait.

`python -m benchmarks.mock_judge LATENCY_MS` prints its port, and serves until it is stopped.
"""

import asyncio
import json
import socket
import sys

from aiohttp import web

_VERDICT = json.dumps({"reason": "It does.", "label": "pass"})
_REPLY = {
    "choices": [{"message": {"role": "assistant", "content": _VERDICT}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 100, "completion_tokens": 10},
}


def main(latency_ms):
    """Serve on a free port."""
    body = json.dumps(_REPLY).encode()

    async def reply(request):
        await request.read()
        if latency_ms:
            await asyncio.sleep(latency_ms / 1000)
        return web.Response(body=body, content_type="application/json")

    app = web.Application()
    app.router.add_post("/v1/chat/completions", reply)
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, backlog=4096, access_log=None, print=None)


if __name__ == "__main__":
    main(float(sys.argv[1]))

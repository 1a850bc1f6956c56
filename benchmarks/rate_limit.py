"""A provider that allows 50 requests a second and answers 429 to the rest, against Assay's default settings."""

import asyncio
import json
import tempfile
import time

from aiohttp import web

import assay
from benchmarks.speed import judged_suite
from benchmarks.synthetic import print_table

RATE, CASES, LATENCY = 50, 1000, 0.2
REPLY = {"choices": [{"message": {"content": json.dumps({"label": "pass"})}, "finish_reason": "stop"}]}


class Limiter:
    """`burst` is the size of a token bucket; without one, a window of one second."""

    def __init__(self, burst, headers):
        self.burst, self.headers, self.tokens, self.last, self.accepted, self.refused = burst, headers, 0, 0.0, [], 0

    async def handle(self, request):
        await request.read()
        now = time.monotonic()
        if self.burst:
            self.tokens = min(self.burst, self.tokens + (now - self.last) * RATE)
        elif int(now) > int(self.last):
            self.tokens = RATE
        self.last = now
        if self.tokens < 1:
            self.refused += 1
            return web.json_response({"error": {"code": "rate_limit_exceeded"}}, status=429, headers=self.headers)
        self.tokens -= 1
        self.accepted.append(now)
        await asyncio.sleep(LATENCY)
        return web.json_response(REPLY)


async def trial(scratch, burst, headers, **keys):
    limiter, app = Limiter(burst, headers), web.Application()
    app.router.add_post("/v1/chat/completions", limiter.handle)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    suite = judged_suite(scratch, f"http://127.0.0.1:{runner.addresses[0][1]}/v1", CASES, **keys)
    run = await asyncio.to_thread(assay.run, suite, judge_all=True)
    await runner.cleanup()
    # The first burst is free, so it is left out of the rate.
    rate = (CASES - (burst or RATE)) / (limiter.accepted[-1] - limiter.accepted[0])
    return [f"{rate / RATE:.0%}", limiter.refused, run.report.metrics["m"].unknown]


def main():
    limits = {"Window of 1 s, Retry-After: 1": (0, {"Retry-After": "1"}), "Bucket of 10, no header": (10, {})}
    with tempfile.TemporaryDirectory() as scratch:
        rows = (
            [name, keys.get("concurrency", "default"), *asyncio.run(trial(scratch, *limit, **keys))]
            for name, limit in limits.items()
            for keys in ({}, {"concurrency": 256})
        )
        print_table(
            "At a limit of 50 a second", ["Limiter", "Concurrency", "Of the allowed rate", "429s", "Cases lost"], rows
        )


if __name__ == "__main__":
    main()

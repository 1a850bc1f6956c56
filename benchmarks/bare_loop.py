"""The least that judging can cost: a loop that posts each case with aiohttp, reads the label and keeps nothing.

python -m benchmarks.bare_loop URL CASES_FILE CONCURRENCY
"""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp


async def main(url, cases, concurrency):
    """Judge every case, `concurrency` at a time."""
    waiting = map(json.loads, Path(cases).read_text(encoding="utf-8").splitlines())

    async def work(session):
        for case in waiting:
            message = {"role": "user", "content": f"Is this polite?\n{case['input']}\n{case['output']}"}
            async with session.post(f"{url}/chat/completions", json={"model": "m", "messages": [message]}) as response:
                reply = await response.json()
            assert json.loads(reply["choices"][0]["message"]["content"])["label"] == "pass"

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(work(session) for _ in range(int(concurrency))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

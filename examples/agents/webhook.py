"""An agent behind a webhook: python webhook.py PORT"""

import sys

import uvicorn
from command import take
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route


async def trial(request):
    await take(await request.json())
    return JSONResponse({})


if __name__ == "__main__":
    uvicorn.run(Starlette(routes=[Route("/trial", trial, methods=["POST"])]), port=int(sys.argv[1]))

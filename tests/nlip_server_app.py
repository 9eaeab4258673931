"""An agent on NLIP's reference server. It notes each message in the file `heard`."""

import asyncio
import json
import secrets
from pathlib import Path

from fastapi.responses import PlainTextResponse
from nlip_sdk.nlip import NLIP_Factory
from nlip_server.server import NLIP_Session, SafeApplication, setup_server


class Session(NLIP_Session):
    async def execute(self, message):
        with open("heard", "a") as heard:
            print(json.dumps(message.to_dict()), file=heard)
        words = message.extract_text() or ""
        while words == "hang" and not Path("release").exists():
            await asyncio.sleep(0.05)
        if words == "raise":
            raise ValueError("out of ink")
        reply = NLIP_Factory.create_text(f"heard {words}")
        if words == "ask":
            reply.add_error_code("Ink or oil?", label="INPUT_REQUIRED")
        for part in message.submessages or []:
            if part.format != "token":
                reply.add_submessage(part)
        if not message.extract_conversation_token():
            reply.add_conversation_token(f"hush-{secrets.token_hex(4)}")
        return reply


class Application(SafeApplication):
    def create_session(self):
        return Session()


app = setup_server(Application())


@app.middleware("http")
async def gateway(request, call_next):
    """Keeps a cookie, and answers with the statuses in the file `troubles` until they run out."""
    troubles = Path("troubles")
    if troubles.exists() and (statuses := troubles.read_text().split()):
        troubles.write_text(" ".join(statuses[1:]))
        return PlainTextResponse("<h1>Trouble</h1>", int(statuses[0]), {"Retry-After": "0"})
    response = await call_next(request)
    if response.status_code == 200:
        visits = int(request.cookies.get("visits", 0)) + 1
        Path("visits").write_text(str(visits))
        response.set_cookie("visits", str(visits))
    return response

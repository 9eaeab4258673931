"""An OpenID provider on loopback, whose tokens are made by PyJWT."""

import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

AUDIENCE = "https://fleet.test"


def new_key(algorithm):
    if algorithm == "EdDSA":
        return ed25519.Ed25519PrivateKey.generate()
    if algorithm == "ES256":
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(65537, 2048)


class Issuer:
    """Use it with `with`. `identity` is a certificate and key, to serve over TLS."""

    def __init__(self, identity=None, discovery="/realm/.well-known/openid-configuration"):
        self.keys, self.fetches, self.is_down = {}, 0, False
        self.add_key("first", "RS256")
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                issuer.fetches += self.path == "/keys"
                found = {
                    discovery: {"issuer": issuer.url, "jwks_uri": f"{issuer.origin}/keys"},
                    "/keys": {"keys": [{"kty": "novel"}, *map(issuer._public, issuer.keys)]},
                }.get(self.path)
                self.send_response(500 if issuer.is_down else 200 if found else 404)
                body = json.dumps(found).encode()
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*identity)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.origin = f"{'https' if identity else 'http'}://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/realm"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def table(self, name="company", more=""):
        keys = f'kind = "oidc"\nissuer = "{self.url}"\naudience = "{AUDIENCE}"'
        return f"\n[auth.{name}]\n{keys}\n{more}\n"

    def add_key(self, name, algorithm):
        self.keys[name] = algorithm, new_key(algorithm)

    def _public(self, name):
        algorithm, key = self.keys[name]
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
        return public | {"kid": name, "alg": algorithm, "use": "sig"}

    def claims(self, **changes):
        """A claim that is None is left out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "u1", "exp": int(time.time()) + 3600}
        return {name: value for name, value in (usual | changes).items() if value is not None}

    def token(self, key="first", **changes):
        algorithm, secret = self.keys[key]
        return jwt.encode(self.claims(**changes), secret, algorithm, headers={"kid": key})

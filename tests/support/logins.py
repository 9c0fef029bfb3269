"""What stands around a team's server, on loopback: an OAuth provider, and nginx with TLS."""

import base64
import json
import os
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from support.requirements import unavailable
from support.serving import REPOSITORY, listening


@contextmanager
def oauth_provider():
    """Logs everyone in at once, with its `.claims`. `.environment` points a server at it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked = dict(parse_qsl(urlsplit(self.path).query))
            self.send_response(302)
            answer = urlencode({"code": "granted", "state": asked["state"]})
            self.send_header("Location", f"{asked['redirect_uri']}?{answer}")
            self.end_headers()

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            claims = base64.urlsafe_b64encode(json.dumps(provider.claims).encode()).decode().rstrip("=")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": "token", "id_token": f"e30.{claims}.c2ln"}).encode())

        def log_message(self, *details):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as provider:
        address = f"http://127.0.0.1:{provider.server_port}"
        provider.environment = os.environ | {
            "PANEL_OAUTH_PROVIDER": "generic",
            "PANEL_OAUTH_KEY": "fleetlens",
            "PANEL_OAUTH_SECRET": "shared",
            "PANEL_COOKIE_SECRET": "fixed",
            "PANEL_OAUTH_AUTHORIZE_URL": f"{address}/authorize",
            "PANEL_OAUTH_TOKEN_URL": f"{address}/token",
        }
        threading.Thread(target=provider.serve_forever, args=[0.01]).start()
        try:
            yield provider
        finally:
            provider.shutdown()


@contextmanager
def tls_proxy(folder, port, upstream_port, without=None):
    """nginx as the manual sets it up, `without` any lines that hold a text. Gives it and its certificate."""
    if not (nginx := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        unavailable("there is no nginx on PATH")
    certificate = folder / "lens.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    files = ["-keyout", folder / "lens.key", "-out", certificate]
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    site = re.search(r"```nginx\n(.*?)```", (REPOSITORY / "docs/server.md").read_text("utf-8"), re.DOTALL)[1]
    site = "\n".join(line for line in site.splitlines() if not (without and without in line))
    for old, new in {"443": f"127.0.0.1:{port}", ":5006": f":{upstream_port}", "/etc/ssl": folder}.items():
        site = site.replace(old, str(new))
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    scratch = "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder / 'pid'}; events {{}}"
        f"http {{ access_log off; {scratch} {site} }}"
    )
    with listening([nginx, "-e", "stderr", "-c", folder / "nginx.conf"], port, "/") as proxy:
        yield proxy._replace(url=f"https://localhost:{port}/"), str(certificate)

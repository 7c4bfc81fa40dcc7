"""An order form in a browser. Usage: orders_web.py OUTPUT chromium|firefox [OTHER_PAGE]

Each order that the page accepts is appended to OUTPUT as one line of JSON, and so is each other thing that
is done on the page. The page refuses an order with no customer or with more than 99 pieces. It
clears the form only after some orders, so that a flow meets both kinds of page.

Charge is answered once the file OUTPUT.decline exists. OUTPUT.declined is made when the page shows that.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGE = b"""<!doctype html><meta charset=utf-8><title>Orders</title>
<style>#help + span {display: none} #help:hover + span {display: inline}</style>
<form id=order>
<label>Customer <input name=customer required></label>
<label>Due <input name=due type=date></label>
<label>Qty <input name=qty type=number max=99></label>
<label>Status <select name=status><option>Open<option>Paid<option>Void</select></label><br>
<label>Ref <input name=ref readonly value=R-1></label>
<label>Attachment <input name=file type=file></label>
<label>Priority <input name=priority type=range min=0 max=10></label>
<button>Add</button>
</form>
<p id=message role=status></p>
<p>Orders ship on <b>Monday</b> at noon.</p>
<div id=notes contenteditable role=textbox aria-label=Notes><p>First note</p><p>Second note</p></div>
<table><tr><th>Pick<th>Customer<th>Total<th>Actions
<tr><td><input type=checkbox aria-label="Pick Acme"><td><a href=#acme>Acme</a><td>10
<td><button onclick="log('Archive Acme')">Archive</button>
<tr><td><input type=checkbox aria-label="Pick Globex"><td><a href=#globex>Globex</a><td>20
<td><button onclick="log('Archive Globex')">Archive</button></table>
<span onclick="log('square')" style="display: inline-block; padding: 10px; background: red"></span>
<button onclick="fetch('/charge').then(() => say('Card declined'))">Charge</button>
<button onclick="log(notes.innerText)">Keep notes</button>
<button id=help>Help</button><span>Call the office</span>
<ul id=queue><li draggable=true>Pack<li draggable=true>Weigh<li draggable=true>Ship</ul>
<script>
const say = (text) => { message.textContent = text; };
const log = (what) => fetch("/", {method: "POST", body: JSON.stringify(what)});
order.onsubmit = async (event) => {
  event.preventDefault();
  const fields = Object.fromEntries(new FormData(order));
  await log({...fields, file: fields.file.name});
  say(`Added ${fields.customer}`);
  if (fields.qty % 4 == 0) order.reset();
};
let dragged;
queue.ondragstart = (event) => { dragged = event.target; };
queue.ondragover = (event) => event.preventDefault();
queue.ondrop = (event) => {
  event.preventDefault();
  const box = event.target.getBoundingClientRect();
  event.target[event.clientY < box.y + box.height / 2 ? "before" : "after"](dragged);
  log([...queue.children].map((item) => item.innerText));
};
</script>"""


class Page(BaseHTTPRequestHandler):
    """It is also Firefox's proxy, and refuses whatever is meant for another host."""

    def answer(self, body):
        self.send_response(200 if self.path == "/" else 404)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(body if self.path == "/" else b"")

    def decline(self) -> None:
        while not Path(f"{sys.argv[1]}.decline").exists():
            time.sleep(0.05)
        self.send_response(204)
        self.end_headers()
        # A browser updates its accessibility tree some time after the page.
        walk = [sys.executable, str(Path(__file__).with_name("raw_controls.py")), sys.argv[2]]
        while b"Card declined" not in subprocess.run(walk, stdout=subprocess.PIPE, check=False).stdout:
            time.sleep(0.05)
        Path(f"{sys.argv[1]}.declined").touch()

    def do_GET(self):
        if self.path == "/charge":
            self.decline()
            return
        self.answer(Path(sys.argv[3]).read_bytes() if sys.argv[3:] else PAGE)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/":
            with open(sys.argv[1], "ab") as file:
                file.write(body + b"\n")
        self.answer(b"")

    def log_message(self, *_):
        pass


def chromium(profile, page):
    return [
        "chromium",
        "--no-first-run",
        "--disable-gpu",
        "--password-store=basic",
        "--lang=en-US",
        f"--user-data-dir={profile}",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        "--window-size=1000,800",
        f"--app={page}",
    ]


def firefox(profile, page):
    settings = {
        "network.proxy.type": 1,
        "network.proxy.http": "127.0.0.1",
        "network.proxy.http_port": server.server_port,
        "network.proxy.ssl": "127.0.0.1",
        "network.proxy.ssl_port": server.server_port,
        "network.proxy.failover_direct": False,
        "network.proxy.allow_bypass": False,
        "network.dns.disabled": True,
        "network.trr.mode": 5,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "browser.aboutwelcome.enabled": False,
        "browser.preonboarding.enabled": False,
        "datareporting.policy.dataSubmissionEnabled": False,
        "termsofuse.bypassNotification": True,
    }
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in settings.items())
    Path(profile, "user.js").write_text("".join(lines), encoding="utf-8")
    return ["firefox-esr", "--no-remote", "--profile", profile, page]


server = ThreadingHTTPServer(("127.0.0.1", 0), Page)
threading.Thread(target=server.serve_forever, daemon=True).start()
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    browser = {"chromium": chromium, "firefox": firefox}[sys.argv[2]]
    subprocess.run(browser(folder, f"http://127.0.0.1:{server.server_port}/"), check=False)

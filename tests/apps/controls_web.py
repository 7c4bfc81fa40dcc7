"""The controls of controls_gtk.py as a page in Chromium. Usage: controls_web.py OUTPUT

Chromium is given no flag for accessibility, so its tree has to be woken.
"""

import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE = b"""<!doctype html><meta charset=utf-8><title>Controls</title>
<p><label>Name: <input id=who></label>
<p><label>Password: <input id=password type=password></label>
<p><label>Notes: <textarea id=notes></textarea></label>
<p><label>Count: <input id=count type=number value=0></label>
<p><label>Colour: <select id=colour><option>Red<option>Green<option>Blue</select></label>
<p><label><input id=agree type=checkbox> Agree</label>
<div style="height: 60px; overflow: auto">Near
<p style="margin-top: 600px"><label><input id=far type=checkbox> Far</label></div>
<button onclick="sure.showModal()">Submit</button><p id=said>Ready
<dialog id=sure aria-label=Sure><button onclick="send()">Yes</button></dialog>
<script>
async function send() {
  sure.close();
  const held = {name: who.value, password: password.value, notes: notes.value, count: +count.value,
    colour: colour.value, agree: agree.checked, far: far.checked};
  await fetch("/", {method: "POST", body: JSON.stringify(held)});
  said.textContent = "Submitted";
}
</script>"""

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(PAGE)

    def do_POST(self):
        with open(f"{sys.argv[1]}.new", "wb") as file:
            file.write(self.rfile.read(int(self.headers["Content-Length"])))
        os.replace(f"{sys.argv[1]}.new", sys.argv[1])
        self.do_GET()


server = ThreadingHTTPServer(("127.0.0.1", 0), Page)
threading.Thread(target=server.serve_forever, daemon=True).start()
with tempfile.TemporaryDirectory() as profile:
    flags = ["--no-first-run", "--disable-gpu", "--password-store=basic", f"--user-data-dir={profile}"]
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    page = f"--app=http://127.0.0.1:{server.server_port}/"
    subprocess.run(["chromium", *flags, *OFFLINE, *as_root, page], check=False)

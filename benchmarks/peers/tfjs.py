"""TensorFlow.js on WebGL, in headless Chromium over the same OpenGL driver as ours."""

import atexit
import json
import os
import queue
import shutil
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
LIBRARY = HERE.parent / "node_modules/@tensorflow/tfjs/dist/tf.min.js"
FLAGS = [
    *("--headless", "--use-gl=angle", "--use-angle=gl-egl", "--ignore-gpu-blocklist"),
    *("--enable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def train(work, x, y):
    """The page polls for a request, trains once, and posts its weights with its next request."""
    chromium = shutil.which("chromium")
    if not chromium or not LIBRARY.exists():
        raise ModuleNotFoundError("TensorFlow.js needs chromium and `npm install` in benchmarks/")
    start = [array.tolist() for array in work.initialize_weights()]
    files = {
        "/": b'<script src="/tf.js"></script><script src="/page.js"></script>',
        "/tf.js": LIBRARY.read_bytes(),
        "/page.js": (HERE / "tfjs.js").read_bytes(),
        "/work": json.dumps(vars(work) | {"start": start}).encode(),
        "/x": x.tobytes(),
        "/y": y.astype(np.float32).tobytes(),
    }
    requests, results = queue.Queue(), queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(files.get(self.path, b""))

        def do_POST(self):
            results.put((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.reply(requests.get())

        def reply(self, content):
            self.send_response(200)
            self.send_header("Content-Type", "text/html" if self.path == "/" else "text/javascript")
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    def receive_result():
        path, content = results.get(timeout=600)
        if path == "/error":
            raise RuntimeError(content.decode())
        return content

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    profile = tempfile.mkdtemp()
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    address = f"http://127.0.0.1:{server.server_port}/"
    browser = subprocess.Popen(
        [chromium, *FLAGS, *as_root, f"--user-data-dir={profile}", address],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"EGL_PLATFORM": "surfaceless"},
    )
    atexit.register(lambda: (browser.terminate(), browser.wait(), shutil.rmtree(profile, True)))
    renderer = receive_result().decode()

    def run():
        requests.put(b"go")
        arrays = work.initialize_weights()
        flat = np.split(
            np.frombuffer(receive_result(), np.float32), np.cumsum([array.size for array in arrays])
        )
        return [values.reshape(array.shape) for values, array in zip(flat, arrays, strict=False)]

    run.renderer = renderer
    return run


train_filter = train
